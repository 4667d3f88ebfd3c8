<?xml version="1.0" encoding="utf-8"?><testsuites name="pytest tests"><testsuite name="pytest" errors="5" failures="7" skipped="4" tests="24" time="0.104" timestamp="2026-12-25T11:31:19.705535+00:00" hostname="ci"><testcase classname="" name="test_y" time="0.000"><error message="collection failure">ImportError while importing test module 'test_y.py'.
Hint: make sure your test modules/packages have valid Python names.
Traceback:
/root/.pyenv/versions/3.11.7/lib/python3.11/importlib/__init__.py:126: in import_module
    return _bootstrap._gcd_import(name[level:], package, level)
           ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
test_y.py:1: in &lt;module&gt;
    import nope
E   ModuleNotFoundError: No module named 'nope'</error></testcase><testcase classname="" name="test_z" time="0.000"><skipped message="collection skipped">('test_z.py', 1, 'Skipped: m')</skipped></testcase><testcase classname="test_x" name="test_both" time="0.000"><failure message="assert 0">bad = None

&gt;   def test_both(bad): assert 0
                        ^^^^^^^^
E   assert 0

test_x.py:8: AssertionError</failure></testcase><testcase classname="test_x" name="test_both" time="0.000"><error message="failed on teardown with &quot;ValueError: teardown&quot;">@pytest.fixture
    def bad():
        yield
&gt;       raise ValueError("teardown")
E       ValueError: teardown

test_x.py:5: ValueError</error></testcase><testcase classname="test_x" name="test_td" time="0.000"><error message="failed on teardown with &quot;ValueError: teardown&quot;">@pytest.fixture
    def bad():
        yield
&gt;       raise ValueError("teardown")
E       ValueError: teardown

test_x.py:5: ValueError</error></testcase><testcase classname="test_x" name="test_su" time="0.000"><error message="failed on setup with &quot;ValueError: setup&quot;">@pytest.fixture
&gt;   def worse(): raise ValueError("setup")
                 ^^^^^^^^^^^^^^^^^^^^^^^^^
E   ValueError: setup

test_x.py:7: ValueError</error></testcase><testcase classname="test_x" name="test_skip_td" time="0.000"><skipped type="pytest.skip" message="s">test_x.py:11: s</skipped><error message="failed on teardown with &quot;ValueError: teardown&quot;">@pytest.fixture
    def bad():
        yield
&gt;       raise ValueError("teardown")
E       ValueError: teardown

test_x.py:5: ValueError</error></testcase><testcase classname="test_x" name="test_xf" time="0.000"><skipped type="pytest.xfail" message="" /></testcase><testcase classname="test_x" name="test_xp" time="0.000"><failure message="[XPASS(strict)] ">[XPASS(strict)] </failure></testcase><testcase classname="test_x" name="test_p[a.b]" time="0.001" /><testcase classname="test_x" name="test_p[x::y]" time="0.000" /><testcase classname="test_x" name="test_sub" time="0.009"><failure message="assert 1 == 0">subtests = &lt;_pytest.subtests.Subtests object at 0x7f69b7c47990&gt;

    def test_sub(subtests):
        for i in range(4):
            with subtests.test(i=i):
                if i==3: pytest.skip("x")
&gt;               assert i==0
E               assert 1 == 0

test_x.py:22: AssertionError</failure><failure message="assert 2 == 0">subtests = &lt;_pytest.subtests.Subtests object at 0x7f69b7c47990&gt;

    def test_sub(subtests):
        for i in range(4):
            with subtests.test(i=i):
                if i==3: pytest.skip("x")
&gt;               assert i==0
E               assert 2 == 0

test_x.py:22: AssertionError</failure><skipped type="pytest.skip" message="x">test_x.py:21: x</skipped><failure message="contains 2 failed subtests">contains 2 failed subtests</failure></testcase><testcase classname="test_x.TestA" name="test_ok" time="0.003" /><testcase classname="test_x.TestA" name="test_u" time="0.006"><failure message="assert 1 == 0">self = &lt;test_x.TestA testMethod=test_u&gt;

    def test_u(self):
        for i in range(3):
&gt;           with self.subTest(i=i): assert i==0
                                    ^^^^^^^^^^^
E           assert 1 == 0

test_x.py:26: AssertionError</failure><failure message="assert 2 == 0">self = &lt;test_x.TestA testMethod=test_u&gt;

    def test_u(self):
        for i in range(3):
&gt;           with self.subTest(i=i): assert i==0
                                    ^^^^^^^^^^^
E           assert 2 == 0

test_x.py:26: AssertionError</failure></testcase></testsuite></testsuites>