<?xml version='1.0' encoding='utf-8'?>
<testsuites>
  <testsuite name="macrig" timestamp="2026-12-26T07:40:04" tests="2" failures="0" errors="1" skipped="0" time="0.192">
    <properties>
      <property name="level" value="reference" />
      <property name="commit" value="9591a649eee69cf1453fcc49ea83d05cc74d0d3e" />
    </properties>
    <testcase classname="test_short" name="test_one" time="0.192">
      <system-out>cleanup: not-applicable
evidence: test_one</system-out>
    </testcase>
    <testcase classname="macrig" name="test_two" time="0.000">
      <error message="missing" type="missing">missing</error>
      <system-out>cleanup: unknown
evidence: none</system-out>
    </testcase>
  </testsuite>
</testsuites>