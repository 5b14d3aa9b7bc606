<?xml version='1.0' encoding='utf-8'?>
<testsuites>
  <testsuite name="macrig" timestamp="2026-12-30T04:44:09" tests="2" failures="0" errors="2" skipped="0" time="0.000">
    <properties>
      <property name="level" value="none" />
      <property name="commit" value="d51f14465cc324306224f25b83a58e7c416e9314" />
    </properties>
    <testcase classname="test_short" name="test_one" time="0.000">
      <error message="incomplete" type="incomplete">incomplete</error>
      <system-out>cleanup: unknown
evidence: none</system-out>
    </testcase>
    <testcase classname="test_short" name="test_kills_pytest" time="0.000">
      <error message="incomplete" type="incomplete">incomplete</error>
      <system-out>cleanup: unknown
evidence: none</system-out>
    </testcase>
  </testsuite>
</testsuites>