<?xml version='1.0' encoding='utf-8'?>
<testsuites>
  <testsuite name="macrig" timestamp="2026-12-26T07:39:49" tests="2" failures="0" errors="0" skipped="0" time="7.259">
    <properties>
      <property name="level" value="reference" />
      <property name="commit" value="9591a649eee69cf1453fcc49ea83d05cc74d0d3e" />
    </properties>
    <testcase classname="test_basics" name="preflight" time="2.780">
      <system-out>cleanup: clean
evidence: preflight</system-out>
    </testcase>
    <testcase classname="test_basics" name="simple" time="4.480">
      <system-out>cleanup: clean
evidence: simple</system-out>
    </testcase>
  </testsuite>
</testsuites>