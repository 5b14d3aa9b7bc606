<?xml version='1.0' encoding='utf-8'?>
<testsuites>
  <testsuite name="macrig" timestamp="2026-12-26T07:39:57" tests="8" failures="3" errors="1" skipped="3" time="6.376">
    <properties>
      <property name="level" value="reference" />
      <property name="commit" value="9591a649eee69cf1453fcc49ea83d05cc74d0d3e" />
    </properties>
    <testcase classname="test_night" name="test_passes" time="1.090">
      <system-out>cleanup: not-applicable
evidence: test_passes</system-out>
    </testcase>
    <testcase classname="test_night" name="test_fails" time="0.184">
      <failure message="test: Failed: drew 558708932 in a café" type="test-failed">test: Failed: drew 558708932 in a café

macrig reproduce /tmp/macrig-v1/project/runs/failed test_fails</failure>
      <system-out>cleanup: not-applicable
evidence: test_fails</system-out>
    </testcase>
    <testcase classname="test_night" name="test_has_an_error" time="0.125">
      <error message="test: RuntimeError: a fixture broke" type="test-failed">test: RuntimeError: a fixture broke

macrig reproduce /tmp/macrig-v1/project/runs/failed test_has_an_error</error>
      <system-out>cleanup: not-applicable
evidence: test_has_an_error</system-out>
    </testcase>
    <testcase classname="test_night" name="test_is_skipped" time="0.096">
      <skipped message="skipped: not tonight" />
      <system-out>cleanup: not-applicable
evidence: test_is_skipped</system-out>
    </testcase>
    <testcase classname="test_night" name="test_is_unsupported" time="0.152">
      <skipped message="unsupported: no such host" />
      <system-out>cleanup: not-applicable
evidence: test_is_unsupported</system-out>
    </testcase>
    <testcase classname="test_night" name="test_is_expected_to_fail" time="0.148">
      <skipped message="xfailed: known" />
      <system-out>cleanup: not-applicable
evidence: test_is_expected_to_fail</system-out>
    </testcase>
    <testcase classname="test_night" name="test_the_screen_differs" time="2.572">
      <failure message="test: the screen did not match black.png after 0.1 s: 5645 of 6400 pixels differ and 0 may. See 005-black-difference.png" type="screen-mismatch">test: the screen did not match black.png after 0.1 s: 5645 of 6400 pixels differ and 0 may. See 005-black-difference.png
the guest is idle and waiting, as it would be at an alert; screen unchanged for 1 s; serial ends "guest: resident up"

macrig reproduce /tmp/macrig-v1/project/runs/failed test_the_screen_differs</failure>
      <system-out>cleanup: clean
evidence: test_the_screen_differs</system-out>
    </testcase>
    <testcase classname="test_night" name="test_leaves_a_dirty_disk" time="2.008">
      <failure message="gate: the released disk is dirty: volume &quot;Macintosh HD&quot; was not unmounted. The disk is kept at /tmp/macrig-v1/cache/v1/kept/test_leaves_a_dirty_disk-igs0cmp0/disk-0.qcow2" type="volume-dirty">gate: the released disk is dirty: volume "Macintosh HD" was not unmounted. The disk is kept at /tmp/macrig-v1/cache/v1/kept/test_leaves_a_dirty_disk-igs0cmp0/disk-0.qcow2

macrig reproduce /tmp/macrig-v1/project/runs/failed test_leaves_a_dirty_disk</failure>
      <system-out>cleanup: dirty
evidence: test_leaves_a_dirty_disk</system-out>
    </testcase>
  </testsuite>
</testsuites>