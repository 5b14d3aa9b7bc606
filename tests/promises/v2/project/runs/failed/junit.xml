<?xml version='1.0' encoding='utf-8'?>
<testsuites>
  <testsuite name="macrig" timestamp="2026-12-30T04:43:48" tests="4" failures="2" errors="0" skipped="2" time="9.941">
    <properties>
      <property name="level" value="reference" />
      <property name="commit" value="d51f14465cc324306224f25b83a58e7c416e9314" />
    </properties>
    <testcase classname="test_night" name="test_fails" time="0.572">
      <failure message="test: Failed: no café" type="test-failed">test: Failed: no café

To reproduce it, run the command in the project's folder, which was /tmp/macrig-v2/work/project.
macrig reproduce /tmp/macrig-v2/work/project/runs/failed test_fails</failure>
      <system-out>cleanup: not-applicable
evidence: test_fails</system-out>
    </testcase>
    <testcase classname="test_night" name="test_is_expected_to_fail" time="0.444">
      <skipped message="xfailed: known" />
      <system-out>cleanup: not-applicable
evidence: test_is_expected_to_fail</system-out>
    </testcase>
    <testcase classname="test_night" name="test_leaves_a_dirty_disk" time="8.354">
      <failure message="gate: the released disk is dirty: volume &quot;Macintosh HD&quot; was not unmounted. The disk is kept at /tmp/macrig-v2/work/cache/v1/kept/test_leaves_a_dirty_disk-m1aim8do/disk-0.qcow2" type="volume-dirty">gate: the released disk is dirty: volume "Macintosh HD" was not unmounted. The disk is kept at /tmp/macrig-v2/work/cache/v1/kept/test_leaves_a_dirty_disk-m1aim8do/disk-0.qcow2

To reproduce it, run the command in the project's folder, which was /tmp/macrig-v2/work/project.
macrig reproduce /tmp/macrig-v2/work/project/runs/failed test_leaves_a_dirty_disk</failure>
      <system-out>cleanup: dirty
evidence: test_leaves_a_dirty_disk</system-out>
    </testcase>
    <testcase classname="test_night" name="test_is_expected_to_fail_and_leaves_a_dirty_disk" time="0.571">
      <skipped message="xfailed: known" />
      <system-out>cleanup: dirty
evidence: test_is_expected_to_fail_and_leaves_a_dirty_disk</system-out>
    </testcase>
  </testsuite>
</testsuites>