<?xml version='1.0' encoding='utf-8'?>
<testsuites>
  <testsuite name="macrig" timestamp="2026-12-30T04:43:09" tests="2" failures="0" errors="0" skipped="0" time="32.792">
    <properties>
      <property name="level" value="reference" />
      <property name="commit" value="d51f14465cc324306224f25b83a58e7c416e9314" />
    </properties>
    <testcase classname="test_passing" name="test_rewinds_and_restarts" time="13.723">
      <system-out>cleanup: not-applicable
evidence: test_rewinds_and_restarts</system-out>
    </testcase>
    <testcase classname="test_passing" name="test_drives_an_application" time="19.069">
      <system-out>cleanup: clean
evidence: test_drives_an_application</system-out>
    </testcase>
  </testsuite>
</testsuites>