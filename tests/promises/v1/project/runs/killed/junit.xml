<?xml version='1.0' encoding='utf-8'?>
<testsuites>
  <testsuite name="macrig" timestamp="2026-12-26T07:40:06" tests="3" failures="0" errors="3" skipped="0" time="0.000">
    <properties>
      <property name="level" value="none" />
      <property name="commit" value="9591a649eee69cf1453fcc49ea83d05cc74d0d3e" />
    </properties>
    <testcase classname="test_short" name="test_one" time="0.000">
      <error message="incomplete" type="incomplete">incomplete</error>
      <system-out>cleanup: unknown
evidence: none</system-out>
    </testcase>
    <testcase classname="test_short" name="test_two" time="0.000">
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