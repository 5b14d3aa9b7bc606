<?xml version='1.0' encoding='utf-8'?>
<testsuites>
  <testsuite name="macrig" timestamp="2026-12-30T04:44:04" tests="1" failures="0" errors="0" skipped="0" time="0.656">
    <properties>
      <property name="level" value="reference" />
      <property name="commit" value="d51f14465cc324306224f25b83a58e7c416e9314" />
    </properties>
    <testcase classname="test_short" name="test_one" time="0.656">
      <system-out>cleanup: not-applicable
evidence: test_one</system-out>
    </testcase>
  </testsuite>
</testsuites>