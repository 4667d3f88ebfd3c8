BEGIN TRANSACTION;
CREATE TABLE account (
	id INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	password_hash TEXT NOT NULL, 
	is_admin BOOLEAN NOT NULL, 
	CONSTRAINT pk_account PRIMARY KEY (id), 
	CONSTRAINT uq_account_name UNIQUE (name)
);
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('010');
CREATE TABLE anchored (
	digest TEXT NOT NULL, 
	anchors JSON NOT NULL, 
	groups JSON NOT NULL, 
	CONSTRAINT pk_anchored PRIMARY KEY (digest)
);
CREATE TABLE delivery (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	forge TEXT NOT NULL, 
	"key" TEXT NOT NULL, 
	event TEXT NOT NULL, 
	repository TEXT NOT NULL, 
	state TEXT NOT NULL, 
	outcome TEXT NOT NULL, 
	site TEXT NOT NULL, 
	payload BLOB NOT NULL, 
	received DATETIME NOT NULL, 
	project_id INTEGER, 
	CONSTRAINT fk_delivery_project_id FOREIGN KEY(project_id) REFERENCES project (id) ON DELETE SET NULL, 
	CONSTRAINT uq_delivery_forge_key UNIQUE (forge, "key")
);
INSERT INTO "delivery" VALUES(1,'github','2e3ce1fc-212c-498d-937a-4fa81aff55c1','pull_request','ml/demo','done','Started a job.','',X'789CAB564A4C2EC9CCCF53B25250CA2F48CD4B4D51AA050047BF06D4','2026-12-31 07:55:37.846659',1);
CREATE TABLE file (
	id INTEGER NOT NULL, 
	run_id INTEGER NOT NULL, 
	path TEXT NOT NULL, 
	source_hash TEXT NOT NULL, 
	counts JSON NOT NULL, language TEXT DEFAULT 'python' NOT NULL, partial BOOLEAN DEFAULT 0 NOT NULL, unlisted JSON DEFAULT '{}' NOT NULL, survivors TEXT, digest TEXT, 
	CONSTRAINT pk_file PRIMARY KEY (id), 
	CONSTRAINT fk_file_run_id FOREIGN KEY(run_id) REFERENCES run (id) ON DELETE CASCADE, 
	CONSTRAINT fk_file_source_hash FOREIGN KEY(source_hash) REFERENCES source (hash), 
	CONSTRAINT uq_file_run_id_path UNIQUE (run_id, path)
);
INSERT INTO "file" VALUES(1,1,'pkg/__init__.py','e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855','{}','python',0,'{}','','4d4e3f579eb65319ac47dd6a4b0b581b');
INSERT INTO "file" VALUES(2,1,'pkg/core.py','e6d6a087533803ff8b1f0e48a3524144a8d65f22f5758bb2604a1d07aac3bde5','{"Killed": 7, "Survived": 4}','python',0,'{}','2fffc1817d1f
92ec315c39d3
d7db74b3a4bb
e13120f39753','41c203c5ac89a1c37d39a97112c8e316');
INSERT INTO "file" VALUES(3,1,'pkg/more.py','0bc1b39b362aece26a7e8773c8274ae4a0afd978b0e890cbcbfe864da8c8577a','{"Killed": 4, "Survived": 6, "Ignored": 1, "NoCoverage": 5}','python',0,'{}','22c31eda9a71
29c9834594c5
3312fcfb9fb4
52291172e49c
57f36b19cc03
69d833bd86d9
936a5e3314a7
985b6c3e616d
b0dbfd994bd8
d444e804d05a
d98cbef4d43c','75ebec4add60f4e246132dd26dea990e');
INSERT INTO "file" VALUES(4,2,'pkg/__init__.py','e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855','{}','python',0,'{}','','4d4e3f579eb65319ac47dd6a4b0b581b');
INSERT INTO "file" VALUES(5,2,'pkg/core.py','e6d6a087533803ff8b1f0e48a3524144a8d65f22f5758bb2604a1d07aac3bde5','{"Killed": 3, "Survived": 8}','python',0,'{}','1b9e135f3413
2fffc1817d1f
3576e284467f
8b061386febd
92ec315c39d3
a98b8892af27
d7db74b3a4bb
e13120f39753','4695d774fa60dec0fd8f7e4f045c67a7');
INSERT INTO "file" VALUES(6,2,'pkg/more.py','efe7c09455da2a81e98bd1d077581ae1b4467988f703a237cdd91ea797eee6a2','{"Killed": 4, "Survived": 6, "Ignored": 1, "NoCoverage": 7}','python',0,'{}','22c31eda9a71
29c9834594c5
31925e1dcc01
3312fcfb9fb4
52291172e49c
57f36b19cc03
69d833bd86d9
985b6c3e616d
bdb19444317b
cde82c991a44
d444e804d05a
d98cbef4d43c
dcd3245e81f3','905fc311611734dc9789806422eb38d9');
INSERT INTO "file" VALUES(7,5,'a.py','806425a2c5afdd1fc19adea0a3cf9e5e35388c0250b75f85b3fafd372693d4f8','{"Survived": 3, "Killed": 13}','python',0,'{}','07201d9a1ca5
1f79fa37d975
4b4ea702fac9','2cf8ee11087106a65624d0a694cdfbbe');
CREATE TABLE fix (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	run_id INTEGER NOT NULL, 
	remedy_count INTEGER NOT NULL, 
	killed INTEGER NOT NULL, 
	digest TEXT NOT NULL, 
	has_patch BOOLEAN NOT NULL, 
	body JSON NOT NULL, 
	files JSON NOT NULL, 
	CONSTRAINT uq_fix_run_id UNIQUE (run_id), 
	CONSTRAINT fk_fix_run_id FOREIGN KEY(run_id) REFERENCES run (id) ON DELETE CASCADE
);
INSERT INTO "fix" VALUES(1,2,5,12,'52dab458b1e1517c08b0058b4ed969d0032c7a715cc19ce7871426204e989ba9',1,'{"remedies": [{"kind": "tolerance", "test": "test_more.py::test_scale", "code": "    assert more.scale(1.0) == pytest.approx(2.0001, abs=5e-10)\n", "mutants": ["22c31eda9a71"]}, {"kind": "golden", "test": "test_core_recorded.py::test_clip_keeps_its_values", "code": "def test_clip_keeps_its_values():\n    \"\"\"Guards against 4 faults in clip, such as:\n\n    return min(x, limit) if x > 0 else 0  ->  return None\n    \"\"\"\n    result = clip(1)\n    assert result == 1\n", "mutants": ["a98b8892af27", "8b061386febd", "3576e284467f", "1b9e135f3413"]}, {"kind": "varied", "test": "test_core_recorded.py::test_clip_with_negative_x", "code": "def test_clip_with_negative_x():\n    \"\"\"Guards against 2 faults in clip, such as:\n\n    return min(x, limit) if x > 0 else 0  ->  return min(x, limit) if True else 0\n    \"\"\"\n    result = clip(-1)\n    assert result == 0\n", "mutants": ["92ec315c39d3", "d7db74b3a4bb"]}, {"kind": "golden", "test": "test_more_recorded.py::test_label_keeps_its_values", "code": "def test_label_keeps_its_values():\n    \"\"\"Guards against 3 faults in label, such as:\n\n    return \"\\xe9\" if x else \"b\"  ->  return \"\\xe9\" if False else \"b\"\n    \"\"\"\n    result = label(1)\n    assert result == \"\\xe9\"\n", "mutants": ["3312fcfb9fb4", "69d833bd86d9", "d444e804d05a"]}, {"kind": "varied", "test": "test_more_recorded.py::test_label_with_zero_x", "code": "def test_label_with_zero_x():\n    \"\"\"Guards against 2 faults in label, such as:\n\n    return \"\\xe9\" if x else \"b\"  ->  return \"\\xe9\" if True else \"b\"\n    \"\"\"\n    result = label(0)\n    assert result == \"b\"\n", "mutants": ["985b6c3e616d", "29c9834594c5"]}], "patch": "", "patches": {}, "candidates": [], "left": {"2fffc1817d1f": "Only arguments that look invalid tell it apart, and the code does not refuse them.", "31925e1dcc01": "No call that could be replayed reaches it.", "dcd3245e81f3": "No call that could be replayed reaches it.", "cde82c991a44": "No call that could be replayed reaches it.", "bdb19444317b": "No call that could be replayed reaches it.", "57f36b19cc03": "No call that could be replayed reaches it.", "52291172e49c": "No call that could be replayed reaches it.", "d98cbef4d43c": "No call that could be replayed reaches it."}, "skipped": {}, "notes": [], "testSeconds": 0.017, "seconds": 4.698}','["test_core_recorded.py", "test_more.py", "test_more_recorded.py"]');
CREATE TABLE golden_point (
	run_id INTEGER NOT NULL, 
	number INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	device TEXT NOT NULL, 
	status TEXT NOT NULL, 
	used DOUBLE, 
	CONSTRAINT pk_golden_point PRIMARY KEY (run_id, number), 
	CONSTRAINT fk_golden_point_run_id FOREIGN KEY(run_id) REFERENCES run (id) ON DELETE CASCADE
);
INSERT INTO "golden_point" VALUES(1,0,'930bd6b788349fc5412e6705','cpu','passed',0.0);
INSERT INTO "golden_point" VALUES(2,0,'930bd6b788349fc5412e6705','cpu','passed',0.0);
INSERT INTO "golden_point" VALUES(4,0,'29d460d6abb88ab0b223817e','cpu','passed',0.6);
INSERT INTO "golden_point" VALUES(4,1,'6931644e371482247d484af9','cpu','failed',100.0);
CREATE TABLE job (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	project_id INTEGER NOT NULL, 
	total INTEGER NOT NULL, 
	ref TEXT NOT NULL, 
	state TEXT NOT NULL, 
	reason TEXT NOT NULL, 
	asked_by TEXT NOT NULL, 
	kinds JSON NOT NULL, 
	time_limit DOUBLE NOT NULL, 
	spent DOUBLE NOT NULL, 
	created DATETIME NOT NULL, 
	no_cache BOOLEAN NOT NULL, 
	run_id INTEGER, 
	pull_request INTEGER, 
	"commit" TEXT, 
	branch TEXT, 
	gpu TEXT, 
	busy_since DATETIME, 
	started DATETIME, 
	served DATETIME, 
	ended DATETIME, base_ref TEXT, base_tip TEXT, base_of INTEGER, fix_of INTEGER, is_fixing BOOLEAN DEFAULT 0 NOT NULL, 
	CONSTRAINT fk_job_project_id FOREIGN KEY(project_id) REFERENCES project (id) ON DELETE CASCADE, 
	CONSTRAINT fk_job_run_id FOREIGN KEY(run_id) REFERENCES run (id) ON DELETE SET NULL
);
INSERT INTO "job" VALUES(1,1,16,'HEAD','done','','test','["mutants", "golden", "optim"]',21600.0,0.089094,'2026-12-31 07:55:37.629456',0,5,NULL,NULL,NULL,'prefer','2026-12-31 07:55:37.763746','2026-12-31 07:55:37.657595','2026-12-31 07:55:37.763746','2026-12-31 07:55:37.774139',NULL,NULL,NULL,NULL,0);
INSERT INTO "job" VALUES(2,1,0,'HEAD','queued','','test','["mutants", "golden", "optim"]',21600.0,0.0,'2026-12-31 07:55:37.820261',0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0);
CREATE TABLE known (
	project_id INTEGER NOT NULL, 
	shelf TEXT NOT NULL, 
	mutant TEXT NOT NULL, 
	seed INTEGER NOT NULL, 
	body JSON NOT NULL, 
	saved DATETIME NOT NULL, 
	CONSTRAINT pk_known PRIMARY KEY (project_id, shelf, mutant, seed), 
	CONSTRAINT fk_known_project_id FOREIGN KEY(project_id) REFERENCES project (id) ON DELETE CASCADE
);
CREATE TABLE log_entry (
	id INTEGER NOT NULL, 
	job_id INTEGER NOT NULL, 
	source TEXT NOT NULL, 
	text TEXT NOT NULL, 
	at DATETIME NOT NULL, 
	CONSTRAINT pk_log_entry PRIMARY KEY (id), 
	CONSTRAINT fk_log_entry_job_id FOREIGN KEY(job_id) REFERENCES job (id) ON DELETE CASCADE
);
INSERT INTO "log_entry" VALUES(1,1,'','Asked for by test.','2026-12-31 07:55:37.632095');
INSERT INTO "log_entry" VALUES(2,1,'plan','Started on node-1 (cpu).','2026-12-31 07:55:37.666680');
INSERT INTO "log_entry" VALUES(3,1,'','16 mutants in 1 shard on the cpu queue, of up to 3.2 s by estimate.','2026-12-31 07:55:37.695750');
INSERT INTO "log_entry" VALUES(4,1,'shard 1','Started on node-1 (cpu).','2026-12-31 07:55:37.710550');
INSERT INTO "log_entry" VALUES(5,1,'','Done.','2026-12-31 07:55:37.815260');
INSERT INTO "log_entry" VALUES(6,2,'','Asked for by test.','2026-12-31 07:55:37.821178');
CREATE TABLE login (
	hash TEXT NOT NULL, 
	account_id INTEGER NOT NULL, 
	expires DATETIME NOT NULL, 
	CONSTRAINT pk_login PRIMARY KEY (hash), 
	CONSTRAINT fk_login_account_id FOREIGN KEY(account_id) REFERENCES account (id) ON DELETE CASCADE
);
CREATE TABLE login_attempt (
	id INTEGER NOT NULL, 
	name_hash TEXT NOT NULL, 
	address TEXT NOT NULL, 
	at DATETIME NOT NULL, 
	CONSTRAINT pk_login_attempt PRIMARY KEY (id)
);
CREATE TABLE mark (
	id INTEGER NOT NULL, 
	project_id INTEGER NOT NULL, 
	action_id INTEGER NOT NULL, 
	line INTEGER NOT NULL, 
	path TEXT NOT NULL, 
	anchor TEXT NOT NULL, 
	state TEXT NOT NULL, 
	note TEXT NOT NULL, 
	"by" TEXT NOT NULL, 
	at TEXT NOT NULL, 
	mutant TEXT NOT NULL, 
	function TEXT NOT NULL, 
	operator TEXT NOT NULL, 
	original TEXT NOT NULL, 
	replacement TEXT NOT NULL, 
	replaces INTEGER, 
	is_current BOOLEAN NOT NULL, 
	is_filed BOOLEAN NOT NULL, 
	CONSTRAINT pk_mark PRIMARY KEY (id), 
	CONSTRAINT fk_mark_project_id FOREIGN KEY(project_id) REFERENCES project (id) ON DELETE CASCADE, 
	CONSTRAINT fk_mark_action_id FOREIGN KEY(action_id) REFERENCES triage_action (id) ON DELETE CASCADE
);
CREATE TABLE membership (
	account_id INTEGER NOT NULL, 
	project_id INTEGER NOT NULL, 
	role TEXT NOT NULL, 
	CONSTRAINT pk_membership PRIMARY KEY (account_id, project_id), 
	CONSTRAINT fk_membership_account_id FOREIGN KEY(account_id) REFERENCES account (id) ON DELETE CASCADE, 
	CONSTRAINT fk_membership_project_id FOREIGN KEY(project_id) REFERENCES project (id) ON DELETE CASCADE
);
CREATE TABLE mutant (
	file_id INTEGER NOT NULL, 
	rank INTEGER NOT NULL, 
	id TEXT NOT NULL, 
	operator TEXT NOT NULL, 
	start_line INTEGER NOT NULL, 
	start_column INTEGER NOT NULL, 
	end_line INTEGER NOT NULL, 
	end_column INTEGER NOT NULL, 
	replacement TEXT NOT NULL, 
	status TEXT NOT NULL, 
	reason TEXT NOT NULL, 
	function TEXT NOT NULL, 
	ignored_by TEXT NOT NULL, 
	static BOOLEAN NOT NULL, 
	covered_by JSON NOT NULL, 
	killed_by JSON NOT NULL, 
	tests_completed INTEGER, 
	duration_ms DOUBLE, 
	reused BOOLEAN NOT NULL, 
	by_seed JSON NOT NULL, part INTEGER, details JSON, cause TEXT, group_key TEXT, 
	CONSTRAINT pk_mutant PRIMARY KEY (file_id, rank), 
	CONSTRAINT fk_mutant_file_id FOREIGN KEY(file_id) REFERENCES file (id) ON DELETE CASCADE
);
INSERT INTO "mutant" VALUES(2,0,'258ba3198cfe','default-argument',1,22,1,25,'1.5','Killed','AssertionError: long[299]: expected 149.5, got 448.5: off by 299 absolute, 2 relative, 1.05e+16 ULP (float64, rtol 1e-07, atol 1e-07). 299 of 300 elements differ.
short[2]: expected 1.0, got 3.0: off by 2 absolute, 2 relative, 9.01e+15 ULP (float64, rtol 1e-07, atol 1e-07). 2 of 3 elements differ.
If the new value is right, run pytest --golden-update, or mutascope golden --update.','ramp','',0,'[0]','[0]',1,114.4,0,'{}',NULL,'{"killed_how": "assertion"}',NULL,NULL);
INSERT INTO "mutant" VALUES(2,1,'67534c7b2044','return-value',2,12,2,44,'None','Killed','AssertionError: short: expected a float list of shape [3], got None.
long: expected a float64 array of shape [300], got None.
If the new value is right, run pytest --golden-update, or mutascope golden --update.','ramp','',0,'[0]','[0]',1,103.7,0,'{}',NULL,'{"killed_how": "assertion"}',NULL,NULL);
INSERT INTO "mutant" VALUES(2,2,'d790ad9f85cd','arithmetic',2,18,2,19,'/','Killed','ZeroDivisionError: float division by zero','ramp','',0,'[0]','[0]',1,79.0,0,'{}',NULL,'{"killed_how": "crash"}',NULL,NULL);
INSERT INTO "mutant" VALUES(2,3,'e13120f39753','default-argument',5,19,5,20,'3','Survived','','clip','',0,'[1]','[]',5,52.6,0,'{}',NULL,'{"cause": "unchecked", "evidence": {"summary": "1 test runs this code, and no assertion saw a difference.", "tests": [{"test": "test_core.py::test_clip"}]}, "next_step": "Call `clip` in pkg/core.py with its defaults, and check the result."}','unchecked','12c5d56e38bbbee6');
INSERT INTO "mutant" VALUES(2,4,'a98b8892af27','return-value',6,12,6,41,'None','Killed','AssertionError: assert None == 1
 +  where None = <function clip at 0x7f2fb63b74c0>(1)
 +    where <function clip at 0x7f2fb63b74c0> = core.clip','clip','',0,'[1]','[1]',1,42.4,0,'{}',NULL,'{"killed_how": "assertion"}',NULL,NULL);
INSERT INTO "mutant" VALUES(2,5,'92ec315c39d3','condition',6,29,6,34,'True','Survived','','clip','',0,'[1]','[]',5,67.7,0,'{}',NULL,'{"cause": "unchecked", "evidence": {"summary": "1 test runs this code, and no assertion saw a difference.", "tests": [{"test": "test_core.py::test_clip"}]}, "next_step": "Assert on what `clip` in pkg/core.py returns or changes."}','unchecked','16287109726c3296');
INSERT INTO "mutant" VALUES(2,6,'8b061386febd','condition',6,29,6,34,'False','Killed','AssertionError: assert 0 == 1
 +  where 0 = <function clip at 0x7f2fb63b74c0>(1)
 +    where <function clip at 0x7f2fb63b74c0> = core.clip','clip','',0,'[1]','[1]',1,54.4,0,'{}',NULL,'{"killed_how": "assertion"}',NULL,NULL);
INSERT INTO "mutant" VALUES(2,7,'2fffc1817d1f','comparison',6,31,6,32,'>=','Survived','','clip','',0,'[1]','[]',5,55.8,0,'{}',NULL,'{"cause": "unchecked", "evidence": {"summary": "1 test runs this code, and no assertion saw a difference.", "tests": [{"test": "test_core.py::test_clip"}]}, "next_step": "Assert on what `clip` in pkg/core.py returns or changes."}','unchecked','16287109726c3296');
INSERT INTO "mutant" VALUES(2,8,'3576e284467f','comparison',6,31,6,32,'<=','Killed','AssertionError: assert 0 == 1
 +  where 0 = <function clip at 0x7f2fb63b74c0>(1)
 +    where <function clip at 0x7f2fb63b74c0> = core.clip','clip','',0,'[1]','[1]',1,44.6,0,'{}',NULL,'{"killed_how": "assertion"}',NULL,NULL);
INSERT INTO "mutant" VALUES(2,9,'1b9e135f3413','number',6,33,6,34,'1','Killed','AssertionError: assert 0 == 1
 +  where 0 = <function clip at 0x7f2fb63b7560>(1)
 +    where <function clip at 0x7f2fb63b7560> = core.clip','clip','',0,'[1]','[1]',1,40.0,0,'{}',NULL,'{"killed_how": "assertion"}',NULL,NULL);
INSERT INTO "mutant" VALUES(2,10,'d7db74b3a4bb','number',6,40,6,41,'1','Survived','','clip','',0,'[1]','[]',5,54.0,0,'{}',NULL,'{"cause": "unchecked", "evidence": {"summary": "1 test runs this code, and no assertion saw a difference.", "tests": [{"test": "test_core.py::test_clip"}]}, "next_step": "Assert on what `clip` in pkg/core.py returns or changes."}','unchecked','16287109726c3296');
INSERT INTO "mutant" VALUES(3,0,'410fcf36afc5','return-value',2,12,2,26,'None','Killed','AssertionError: assert None == 2.0001 ± 0.01
  
  comparison failed
  Obtained: None
  Expected: 2.0001 ± 0.01','scale','',0,'[2]','[2]',1,43.5,0,'{}',NULL,'{"killed_how": "assertion"}',NULL,NULL);
INSERT INTO "mutant" VALUES(3,1,'32d702cda34a','arithmetic',2,14,2,15,'/','Killed','AssertionError: assert 0.5001 == 2.0001 ± 0.01
  
  comparison failed
  Obtained: 0.5001
  Expected: 2.0001 ± 0.01','scale','',0,'[2]','[2]',1,50.0,0,'{}',NULL,'{"killed_how": "assertion"}',NULL,NULL);
INSERT INTO "mutant" VALUES(3,2,'8138209208e8','number',2,16,2,19,'3.0','Killed','AssertionError: assert 3.0001 == 2.0001 ± 0.01
  
  comparison failed
  Obtained: 3.0001
  Expected: 2.0001 ± 0.01','scale','',0,'[2]','[2]',1,44.1,0,'{}',NULL,'{"killed_how": "assertion"}',NULL,NULL);
INSERT INTO "mutant" VALUES(3,3,'22c31eda9a71','arithmetic',2,20,2,21,'-','Survived','','scale','',0,'[2]','[]',5,60.6,0,'{}',NULL,'{"cause": "within-tolerance", "evidence": {"summary": "A value at test_more.py:7 moved by 0.0002, within abs=0.01. Its error is 0.0002 with the mutant and 0 without.", "tests": [{"test": "test_more.py::test_scale"}], "assertion": {"test": "test_more.py::test_scale", "path": "test_more.py", "line": 7, "code": "assert more.scale(1.0) == pytest.approx(2.0001, abs=0.01)", "api": "pytest.approx", "tolerance": "abs=0.01", "moved": 0.00020000000000020002, "error": 0.00020000000000020002, "errorWithout": 0.0, "used": 0.020000000000020002, "usedWithout": 0.0, "proposal": "abs=5e-10", "killedByProposal": true, "note": "Without a mutant, the tests show no error at all on their fixed inputs."}}, "next_step": "Tighten the tolerance at test_more.py:7 to abs=5e-10."}','within-tolerance','b25477b6311ab90e');
INSERT INTO "mutant" VALUES(3,4,'fced4dc03bef','number',2,22,2,26,'1.0001','Killed','AssertionError: assert 3.0000999999999998 == 2.0001 ± 0.01
  
  comparison failed
  Obtained: 3.0000999999999998
  Expected: 2.0001 ± 0.01','scale','',0,'[2]','[2]',1,47.6,0,'{}',NULL,'{"killed_how": "assertion"}',NULL,NULL);
INSERT INTO "mutant" VALUES(3,5,'f6d15aaf54e2','string',6,5,6,28,'"""XXSay <b>which</b>."""','Ignored','Ignored by the rule docstring','label','docstring',0,'[]','[]',NULL,NULL,0,'{}',NULL,NULL,NULL,NULL);
INSERT INTO "mutant" VALUES(3,6,'3312fcfb9fb4','string',7,12,7,15,'"XXé"','Survived','','label','',0,'[3]','[]',5,61.9,0,'{}',NULL,'{"cause": "no-assertion", "evidence": {"summary": "1 test runs this code without checking anything.", "tests": [{"test": "test_more.py::test_label"}]}, "next_step": "Add an assertion to test_more.py::test_label."}','no-assertion','36b4a4502f4a343f');
INSERT INTO "mutant" VALUES(3,7,'69d833bd86d9','return-value',7,12,7,29,'None','Survived','','label','',0,'[3]','[]',5,97.3,0,'{}',NULL,'{"cause": "no-assertion", "evidence": {"summary": "1 test runs this code without checking anything.", "tests": [{"test": "test_more.py::test_label"}]}, "next_step": "Add an assertion to test_more.py::test_label."}','no-assertion','36b4a4502f4a343f');
INSERT INTO "mutant" VALUES(3,8,'985b6c3e616d','condition',7,19,7,20,'True','Survived','','label','',0,'[3]','[]',5,57.4,0,'{}',NULL,'{"cause": "no-assertion", "evidence": {"summary": "1 test runs this code without checking anything.", "tests": [{"test": "test_more.py::test_label"}]}, "next_step": "Add an assertion to test_more.py::test_label."}','no-assertion','36b4a4502f4a343f');
INSERT INTO "mutant" VALUES(3,9,'d444e804d05a','condition',7,19,7,20,'False','Survived','','label','',0,'[3]','[]',5,53.5,0,'{}',NULL,'{"cause": "no-assertion", "evidence": {"summary": "1 test runs this code without checking anything.", "tests": [{"test": "test_more.py::test_label"}]}, "next_step": "Add an assertion to test_more.py::test_label."}','no-assertion','36b4a4502f4a343f');
INSERT INTO "mutant" VALUES(3,10,'29c9834594c5','string',7,26,7,29,'"XXb"','Survived','','label','',0,'[3]','[]',5,70.6,0,'{}',NULL,'{"cause": "no-assertion", "evidence": {"summary": "1 test runs this code without checking anything.", "tests": [{"test": "test_more.py::test_label"}]}, "next_step": "Add an assertion to test_more.py::test_label."}','no-assertion','36b4a4502f4a343f');
INSERT INTO "mutant" VALUES(3,11,'936a5e3314a7','arithmetic',11,12,11,13,'','NoCoverage','','unused','',0,'[]','[]',0,NULL,0,'{}',NULL,'{"cause": "not-covered", "evidence": {"summary": "No test calls `unused`."}, "next_step": "Write a test that uses `unused` in pkg/more.py."}','not-covered','d1d16717501edf46');
INSERT INTO "mutant" VALUES(3,12,'b0dbfd994bd8','return-value',11,12,11,14,'None','NoCoverage','','unused','',0,'[]','[]',0,NULL,0,'{}',NULL,'{"cause": "not-covered", "evidence": {"summary": "No test calls `unused`."}, "next_step": "Write a test that uses `unused` in pkg/more.py."}','not-covered','d1d16717501edf46');
INSERT INTO "mutant" VALUES(3,13,'57f36b19cc03','return-value',15,12,15,17,'None','NoCoverage','','on_gpu','',0,'[]','[]',0,NULL,0,'{}',NULL,'{"cause": "skipped-tests", "evidence": {"summary": "No test ran this code, but 1 skipped test would.", "tests": [{"test": "test_more.py::test_on_gpu", "reason": "no GPU"}]}, "next_step": "Run the skipped tests on a GPU."}','skipped-tests','9795d737ca509edf');
INSERT INTO "mutant" VALUES(3,14,'52291172e49c','arithmetic',15,14,15,15,'-','NoCoverage','','on_gpu','',0,'[]','[]',0,NULL,0,'{}',NULL,'{"cause": "skipped-tests", "evidence": {"summary": "No test ran this code, but 1 skipped test would.", "tests": [{"test": "test_more.py::test_on_gpu", "reason": "no GPU"}]}, "next_step": "Run the skipped tests on a GPU."}','skipped-tests','9795d737ca509edf');
INSERT INTO "mutant" VALUES(3,15,'d98cbef4d43c','number',15,16,15,17,'2','NoCoverage','','on_gpu','',0,'[]','[]',0,NULL,0,'{}',NULL,'{"cause": "skipped-tests", "evidence": {"summary": "No test ran this code, but 1 skipped test would.", "tests": [{"test": "test_more.py::test_on_gpu", "reason": "no GPU"}]}, "next_step": "Run the skipped tests on a GPU."}','skipped-tests','9795d737ca509edf');
INSERT INTO "mutant" VALUES(5,0,'258ba3198cfe','default-argument',1,22,1,25,'1.5','Killed','AssertionError: long[299]: expected 149.5, got 448.5: off by 299 absolute, 2 relative, 1.05e+16 ULP (float64, rtol 1e-07, atol 1e-07). 299 of 300 elements differ.
short[2]: expected 1.0, got 3.0: off by 2 absolute, 2 relative, 9.01e+15 ULP (float64, rtol 1e-07, atol 1e-07). 2 of 3 elements differ.
If the new value is right, run pytest --golden-update, or mutascope golden --update.','ramp','',0,'[0]','[0]',1,178.4,0,'{}',NULL,'{"killed_how": "assertion"}',NULL,NULL);
INSERT INTO "mutant" VALUES(5,1,'67534c7b2044','return-value',2,12,2,44,'None','Killed','AssertionError: short: expected a float list of shape [3], got None.
long: expected a float64 array of shape [300], got None.
If the new value is right, run pytest --golden-update, or mutascope golden --update.','ramp','',0,'[0]','[0]',1,99.4,0,'{}',NULL,'{"killed_how": "assertion"}',NULL,NULL);
INSERT INTO "mutant" VALUES(5,2,'d790ad9f85cd','arithmetic',2,18,2,19,'/','Killed','ZeroDivisionError: float division by zero','ramp','',0,'[0]','[0]',1,81.6,0,'{}',NULL,'{"killed_how": "crash"}',NULL,NULL);
INSERT INTO "mutant" VALUES(5,3,'e13120f39753','default-argument',5,19,5,20,'3','Survived','','clip','',0,'[1]','[]',5,72.9,0,'{}',NULL,'{"cause": "no-assertion", "evidence": {"summary": "1 test runs this code without checking anything.", "tests": [{"test": "test_core.py::test_clip"}]}, "next_step": "Add an assertion to test_core.py::test_clip."}','no-assertion','f4ea535d2a810b9f');
INSERT INTO "mutant" VALUES(5,4,'a98b8892af27','return-value',6,12,6,41,'None','Survived','','clip','',0,'[1]','[]',5,71.4,0,'{}',NULL,'{"cause": "no-assertion", "evidence": {"summary": "1 test runs this code without checking anything.", "tests": [{"test": "test_core.py::test_clip"}]}, "next_step": "Add an assertion to test_core.py::test_clip."}','no-assertion','f4ea535d2a810b9f');
INSERT INTO "mutant" VALUES(5,5,'92ec315c39d3','condition',6,29,6,34,'True','Survived','','clip','',0,'[1]','[]',5,115.5,0,'{}',NULL,'{"cause": "no-assertion", "evidence": {"summary": "1 test runs this code without checking anything.", "tests": [{"test": "test_core.py::test_clip"}]}, "next_step": "Add an assertion to test_core.py::test_clip."}','no-assertion','f4ea535d2a810b9f');
INSERT INTO "mutant" VALUES(5,6,'8b061386febd','condition',6,29,6,34,'False','Survived','','clip','',0,'[1]','[]',5,91.3,0,'{}',NULL,'{"cause": "no-assertion", "evidence": {"summary": "1 test runs this code without checking anything.", "tests": [{"test": "test_core.py::test_clip"}]}, "next_step": "Add an assertion to test_core.py::test_clip."}','no-assertion','f4ea535d2a810b9f');
INSERT INTO "mutant" VALUES(5,7,'2fffc1817d1f','comparison',6,31,6,32,'>=','Survived','','clip','',0,'[1]','[]',5,55.7,0,'{}',NULL,'{"cause": "no-assertion", "evidence": {"summary": "1 test runs this code without checking anything.", "tests": [{"test": "test_core.py::test_clip"}]}, "next_step": "Add an assertion to test_core.py::test_clip."}','no-assertion','f4ea535d2a810b9f');
INSERT INTO "mutant" VALUES(5,8,'3576e284467f','comparison',6,31,6,32,'<=','Survived','','clip','',0,'[1]','[]',5,57.7,0,'{}',NULL,'{"cause": "no-assertion", "evidence": {"summary": "1 test runs this code without checking anything.", "tests": [{"test": "test_core.py::test_clip"}]}, "next_step": "Add an assertion to test_core.py::test_clip."}','no-assertion','f4ea535d2a810b9f');
INSERT INTO "mutant" VALUES(5,9,'1b9e135f3413','number',6,33,6,34,'1','Survived','','clip','',0,'[1]','[]',5,54.4,0,'{}',NULL,'{"cause": "no-assertion", "evidence": {"summary": "1 test runs this code without checking anything.", "tests": [{"test": "test_core.py::test_clip"}]}, "next_step": "Add an assertion to test_core.py::test_clip."}','no-assertion','f4ea535d2a810b9f');
INSERT INTO "mutant" VALUES(5,10,'d7db74b3a4bb','number',6,40,6,41,'1','Survived','','clip','',0,'[1]','[]',5,61.3,0,'{}',NULL,'{"cause": "no-assertion", "evidence": {"summary": "1 test runs this code without checking anything.", "tests": [{"test": "test_core.py::test_clip"}]}, "next_step": "Add an assertion to test_core.py::test_clip."}','no-assertion','f4ea535d2a810b9f');
INSERT INTO "mutant" VALUES(6,0,'410fcf36afc5','return-value',2,12,2,26,'None','Killed','AssertionError: assert None == 2.0001 ± 0.01
  
  comparison failed
  Obtained: None
  Expected: 2.0001 ± 0.01','scale','',0,'[2]','[2]',1,59.8,0,'{}',NULL,'{"killed_how": "assertion"}',NULL,NULL);
INSERT INTO "mutant" VALUES(6,1,'32d702cda34a','arithmetic',2,14,2,15,'/','Killed','AssertionError: assert 0.5001 == 2.0001 ± 0.01
  
  comparison failed
  Obtained: 0.5001
  Expected: 2.0001 ± 0.01','scale','',0,'[2]','[2]',1,77.7,0,'{}',NULL,'{"killed_how": "assertion"}',NULL,NULL);
INSERT INTO "mutant" VALUES(6,2,'8138209208e8','number',2,16,2,19,'3.0','Killed','AssertionError: assert 3.0001 == 2.0001 ± 0.01
  
  comparison failed
  Obtained: 3.0001
  Expected: 2.0001 ± 0.01','scale','',0,'[2]','[2]',1,50.2,0,'{}',NULL,'{"killed_how": "assertion"}',NULL,NULL);
INSERT INTO "mutant" VALUES(6,3,'22c31eda9a71','arithmetic',2,20,2,21,'-','Survived','','scale','',0,'[2]','[]',5,77.9,0,'{}',NULL,'{"cause": "within-tolerance", "evidence": {"summary": "A value at test_more.py:7 moved by 0.0002, within abs=0.01. Its error is 0.0002 with the mutant and 0 without.", "tests": [{"test": "test_more.py::test_scale"}], "assertion": {"test": "test_more.py::test_scale", "path": "test_more.py", "line": 7, "code": "assert more.scale(1.0) == pytest.approx(2.0001, abs=0.01)", "api": "pytest.approx", "tolerance": "abs=0.01", "moved": 0.00020000000000020002, "error": 0.00020000000000020002, "errorWithout": 0.0, "used": 0.020000000000020002, "usedWithout": 0.0, "proposal": "abs=5e-10", "killedByProposal": true, "note": "Without a mutant, the tests show no error at all on their fixed inputs."}}, "next_step": "Tighten the tolerance at test_more.py:7 to abs=5e-10."}','within-tolerance','b25477b6311ab90e');
INSERT INTO "mutant" VALUES(6,4,'fced4dc03bef','number',2,22,2,26,'1.0001','Killed','AssertionError: assert 3.0000999999999998 == 2.0001 ± 0.01
  
  comparison failed
  Obtained: 3.0000999999999998
  Expected: 2.0001 ± 0.01','scale','',0,'[2]','[2]',1,41.0,0,'{}',NULL,'{"killed_how": "assertion"}',NULL,NULL);
INSERT INTO "mutant" VALUES(6,5,'f6d15aaf54e2','string',6,5,6,28,'"""XXSay <b>which</b>."""','Ignored','Ignored by the rule docstring','label','docstring',0,'[]','[]',NULL,NULL,0,'{}',NULL,NULL,NULL,NULL);
INSERT INTO "mutant" VALUES(6,6,'3312fcfb9fb4','string',7,12,7,15,'"XXé"','Survived','','label','',0,'[3]','[]',5,51.2,0,'{}',NULL,'{"cause": "no-assertion", "evidence": {"summary": "1 test runs this code without checking anything.", "tests": [{"test": "test_more.py::test_label"}]}, "next_step": "Add an assertion to test_more.py::test_label."}','no-assertion','36b4a4502f4a343f');
INSERT INTO "mutant" VALUES(6,7,'69d833bd86d9','return-value',7,12,7,29,'None','Survived','','label','',0,'[3]','[]',5,93.4,0,'{}',NULL,'{"cause": "no-assertion", "evidence": {"summary": "1 test runs this code without checking anything.", "tests": [{"test": "test_more.py::test_label"}]}, "next_step": "Add an assertion to test_more.py::test_label."}','no-assertion','36b4a4502f4a343f');
INSERT INTO "mutant" VALUES(6,8,'985b6c3e616d','condition',7,19,7,20,'True','Survived','','label','',0,'[3]','[]',5,52.2,0,'{}',NULL,'{"cause": "no-assertion", "evidence": {"summary": "1 test runs this code without checking anything.", "tests": [{"test": "test_more.py::test_label"}]}, "next_step": "Add an assertion to test_more.py::test_label."}','no-assertion','36b4a4502f4a343f');
INSERT INTO "mutant" VALUES(6,9,'d444e804d05a','condition',7,19,7,20,'False','Survived','','label','',0,'[3]','[]',5,49.2,0,'{}',NULL,'{"cause": "no-assertion", "evidence": {"summary": "1 test runs this code without checking anything.", "tests": [{"test": "test_more.py::test_label"}]}, "next_step": "Add an assertion to test_more.py::test_label."}','no-assertion','36b4a4502f4a343f');
INSERT INTO "mutant" VALUES(6,10,'29c9834594c5','string',7,26,7,29,'"XXb"','Survived','','label','',0,'[3]','[]',5,53.1,0,'{}',NULL,'{"cause": "no-assertion", "evidence": {"summary": "1 test runs this code without checking anything.", "tests": [{"test": "test_more.py::test_label"}]}, "next_step": "Add an assertion to test_more.py::test_label."}','no-assertion','36b4a4502f4a343f');
INSERT INTO "mutant" VALUES(6,11,'31925e1dcc01','arithmetic',11,12,11,13,'','NoCoverage','','unused','',0,'[]','[]',0,NULL,0,'{}',NULL,'{"cause": "not-covered", "evidence": {"summary": "No test calls `unused`."}, "next_step": "Write a test that uses `unused` in pkg/more.py."}','not-covered','d1d16717501edf46');
INSERT INTO "mutant" VALUES(6,12,'dcd3245e81f3','return-value',11,12,11,18,'None','NoCoverage','','unused','',0,'[]','[]',0,NULL,0,'{}',NULL,'{"cause": "not-covered", "evidence": {"summary": "No test calls `unused`."}, "next_step": "Write a test that uses `unused` in pkg/more.py."}','not-covered','d1d16717501edf46');
INSERT INTO "mutant" VALUES(6,13,'cde82c991a44','arithmetic',11,15,11,16,'/','NoCoverage','','unused','',0,'[]','[]',0,NULL,0,'{}',NULL,'{"cause": "not-covered", "evidence": {"summary": "No test calls `unused`."}, "next_step": "Write a test that uses `unused` in pkg/more.py."}','not-covered','d1d16717501edf46');
INSERT INTO "mutant" VALUES(6,14,'bdb19444317b','number',11,17,11,18,'4','NoCoverage','','unused','',0,'[]','[]',0,NULL,0,'{}',NULL,'{"cause": "not-covered", "evidence": {"summary": "No test calls `unused`."}, "next_step": "Write a test that uses `unused` in pkg/more.py."}','not-covered','d1d16717501edf46');
INSERT INTO "mutant" VALUES(6,15,'57f36b19cc03','return-value',15,12,15,17,'None','NoCoverage','','on_gpu','',0,'[]','[]',0,NULL,0,'{}',NULL,'{"cause": "skipped-tests", "evidence": {"summary": "No test ran this code, but 1 skipped test would.", "tests": [{"test": "test_more.py::test_on_gpu", "reason": "no GPU"}]}, "next_step": "Run the skipped tests on a GPU."}','skipped-tests','9795d737ca509edf');
INSERT INTO "mutant" VALUES(6,16,'52291172e49c','arithmetic',15,14,15,15,'-','NoCoverage','','on_gpu','',0,'[]','[]',0,NULL,0,'{}',NULL,'{"cause": "skipped-tests", "evidence": {"summary": "No test ran this code, but 1 skipped test would.", "tests": [{"test": "test_more.py::test_on_gpu", "reason": "no GPU"}]}, "next_step": "Run the skipped tests on a GPU."}','skipped-tests','9795d737ca509edf');
INSERT INTO "mutant" VALUES(6,17,'d98cbef4d43c','number',15,16,15,17,'2','NoCoverage','','on_gpu','',0,'[]','[]',0,NULL,0,'{}',NULL,'{"cause": "skipped-tests", "evidence": {"summary": "No test ran this code, but 1 skipped test would.", "tests": [{"test": "test_more.py::test_on_gpu", "reason": "no GPU"}]}, "next_step": "Run the skipped tests on a GPU."}','skipped-tests','9795d737ca509edf');
INSERT INTO "mutant" VALUES(7,0,'1f79fa37d975','return-value',2,12,2,17,'None','Survived','','f0','',0,'[]','[]',NULL,NULL,0,'{}',2,'{"cause": "within-tolerance", "evidence": {"summary": "The value moved by 0.004.", "assertion": {"test": "tests/test_a.py::test_one", "path": "tests/test_a.py", "line": 7, "code": "assert_close(y, want, rtol=0, atol=0.01)", "tolerance": "rtol=0, atol=0.01", "moved": 0.004, "error": 0.0041, "errorWithout": 1e-10, "used": 0.41, "usedWithout": 1e-08, "proposal": "rtol=0, atol=2e-09", "killedByProposal": true}}, "next_step": "Tighten the tolerance in `test_one`.", "device": "cpu"}','within-tolerance','40c0daed3eb6b44a');
INSERT INTO "mutant" VALUES(7,1,'07201d9a1ca5','arithmetic',2,14,2,15,'-','Survived','','f0','',0,'[]','[]',NULL,NULL,0,'{}',2,'{"cause": "within-tolerance", "evidence": {"summary": "The value moved by 0.004.", "assertion": {"test": "tests/test_a.py::test_one", "path": "tests/test_a.py", "line": 7, "code": "assert_close(y, want, rtol=0, atol=0.01)", "tolerance": "rtol=0, atol=0.01", "moved": 0.004, "error": 0.0041, "errorWithout": 1e-10, "used": 0.41, "usedWithout": 1e-08, "proposal": "rtol=0, atol=2e-09", "killedByProposal": true}}, "next_step": "Tighten the tolerance in `test_one`.", "device": "cpu"}','within-tolerance','40c0daed3eb6b44a');
INSERT INTO "mutant" VALUES(7,2,'4b4ea702fac9','return-value',4,12,4,17,'None','Survived','','f1','',0,'[]','[]',NULL,NULL,0,'{}',2,'{"cause": "within-tolerance", "evidence": {"summary": "The value moved by 0.004.", "assertion": {"test": "tests/test_a.py::test_one", "path": "tests/test_a.py", "line": 7, "code": "assert_close(y, want, rtol=0, atol=0.01)", "tolerance": "rtol=0, atol=0.01", "moved": 0.004, "error": 0.0041, "errorWithout": 1e-10, "used": 0.41, "usedWithout": 1e-08, "proposal": "rtol=0, atol=2e-09", "killedByProposal": true}}, "next_step": "Tighten the tolerance in `test_one`.", "device": "cpu"}','within-tolerance','40c0daed3eb6b44a');
INSERT INTO "mutant" VALUES(7,3,'af066901542e','arithmetic',4,14,4,15,'-','Killed','','f1','',0,'[]','[2]',NULL,NULL,0,'{}',2,'{"device": "cpu"}',NULL,NULL);
INSERT INTO "mutant" VALUES(7,4,'3bde55e18ea3','return-value',6,12,6,17,'None','Killed','','f2','',0,'[]','[2]',NULL,NULL,0,'{}',2,'{"device": "cpu"}',NULL,NULL);
INSERT INTO "mutant" VALUES(7,5,'fdf95efc4cdd','arithmetic',6,14,6,15,'-','Killed','','f2','',0,'[]','[2]',NULL,NULL,0,'{}',2,'{"device": "cpu"}',NULL,NULL);
INSERT INTO "mutant" VALUES(7,6,'eea8127a52c8','return-value',8,12,8,17,'None','Killed','','f3','',0,'[]','[2]',NULL,NULL,0,'{}',2,'{"device": "cpu"}',NULL,NULL);
INSERT INTO "mutant" VALUES(7,7,'926f19e1a2f9','arithmetic',8,14,8,15,'-','Killed','','f3','',0,'[]','[2]',NULL,NULL,0,'{}',2,'{"device": "cpu"}',NULL,NULL);
INSERT INTO "mutant" VALUES(7,8,'2dc3823db7dc','return-value',10,12,10,17,'None','Killed','','f4','',0,'[]','[2]',NULL,NULL,0,'{}',2,'{"device": "cpu"}',NULL,NULL);
INSERT INTO "mutant" VALUES(7,9,'40edd3954dca','arithmetic',10,14,10,15,'-','Killed','','f4','',0,'[]','[2]',NULL,NULL,0,'{}',2,'{"device": "cpu"}',NULL,NULL);
INSERT INTO "mutant" VALUES(7,10,'7b74746a78a9','return-value',12,12,12,17,'None','Killed','','f5','',0,'[]','[2]',NULL,NULL,0,'{}',2,'{"device": "cpu"}',NULL,NULL);
INSERT INTO "mutant" VALUES(7,11,'6cfdd687dfd4','arithmetic',12,14,12,15,'-','Killed','','f5','',0,'[]','[2]',NULL,NULL,0,'{}',2,'{"device": "cpu"}',NULL,NULL);
INSERT INTO "mutant" VALUES(7,12,'2aa629a81f1a','return-value',14,12,14,17,'None','Killed','','f6','',0,'[]','[2]',NULL,NULL,0,'{}',2,'{"device": "cpu"}',NULL,NULL);
INSERT INTO "mutant" VALUES(7,13,'3a5f5daed0f5','arithmetic',14,14,14,15,'-','Killed','','f6','',0,'[]','[2]',NULL,NULL,0,'{}',2,'{"device": "cpu"}',NULL,NULL);
INSERT INTO "mutant" VALUES(7,14,'6db9f64f3006','return-value',16,12,16,17,'None','Killed','','f7','',0,'[]','[2]',NULL,NULL,0,'{}',2,'{"device": "cpu"}',NULL,NULL);
INSERT INTO "mutant" VALUES(7,15,'49c50b98145f','arithmetic',16,14,16,15,'-','Killed','','f7','',0,'[]','[2]',NULL,NULL,0,'{}',2,'{"device": "cpu"}',NULL,NULL);
CREATE TABLE node (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	slots INTEGER NOT NULL, 
	lanes INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	version TEXT NOT NULL, 
	gpus JSON NOT NULL, 
	has_gpu BOOLEAN NOT NULL, 
	has_stopped BOOLEAN NOT NULL, 
	started DATETIME NOT NULL, 
	expires DATETIME NOT NULL
);
INSERT INTO "node" VALUES(1,1,1,'node-1','','[]',0,0,'2026-12-31 07:55:37.614936','2200-12-31 07:55:37.822868');
CREATE TABLE part (
	id INTEGER NOT NULL, 
	run_id INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	summary JSON NOT NULL, fix JSON, 
	CONSTRAINT pk_part PRIMARY KEY (id), 
	CONSTRAINT fk_part_run_id FOREIGN KEY(run_id) REFERENCES run (id) ON DELETE CASCADE, 
	CONSTRAINT uq_part_run_id_name UNIQUE (run_id, name)
);
CREATE TABLE patch (
	fix_id INTEGER NOT NULL, 
	path TEXT NOT NULL, 
	content BLOB NOT NULL, 
	CONSTRAINT pk_patch PRIMARY KEY (fix_id, path), 
	CONSTRAINT fk_patch_fix_id FOREIGN KEY(fix_id) REFERENCES fix (id) ON DELETE CASCADE
);
INSERT INTO "patch" VALUES(1,'pkg/core.py',X'4B696C6C203620737572766976696E67206D7574616E74730A0A5265636F726465642076616C7565732070696E20746F6461792773206265686176696F75722E205468657920646F206E6F742070726F76652069742072696768742E0A0A64696666202D2D67697420612F746573745F636F72655F7265636F726465642E707920622F746573745F636F72655F7265636F726465642E70790A6E65772066696C65206D6F6465203130303634340A2D2D2D202F6465762F6E756C6C0A2B2B2B20622F746573745F636F72655F7265636F726465642E70790A4040202D302C30202B312C32342040400A2B2222225772697474656E20627920606D75746173636F706520666978602C20666F72206661756C74732074686174206E6F206F746865722074657374206E6F74696365642E0A2B0A2B5265636F726465642076616C7565732070696E20746F6461792773206265686176696F75722E205468657920646F206E6F742070726F76652069742072696768742E0A2B2222220A2B0A2B66726F6D20706B672E636F726520696D706F727420636C69700A2B0A2B0A2B64656620746573745F636C69705F6B656570735F6974735F76616C75657328293A0A2B2020202022222247756172647320616761696E73742034206661756C747320696E20636C69702C20737563682061733A0A2B0A2B2020202072657475726E206D696E28782C206C696D6974292069662078203E203020656C7365203020202D3E202072657475726E204E6F6E650A2B202020202222220A2B20202020726573756C74203D20636C69702831290A2B2020202061737365727420726573756C74203D3D20310A2B0A2B0A2B64656620746573745F636C69705F776974685F6E656761746976655F7828293A0A2B2020202022222247756172647320616761696E73742032206661756C747320696E20636C69702C20737563682061733A0A2B0A2B2020202072657475726E206D696E28782C206C696D6974292069662078203E203020656C7365203020202D3E202072657475726E206D696E28782C206C696D697429206966205472756520656C736520300A2B202020202222220A2B20202020726573756C74203D20636C6970282D31290A2B2020202061737365727420726573756C74203D3D20300A');
INSERT INTO "patch" VALUES(1,'pkg/more.py',X'4B696C6C203620737572766976696E67206D7574616E74730A0A5265636F726465642076616C7565732070696E20746F6461792773206265686176696F75722E205468657920646F206E6F742070726F76652069742072696768742E0A0A64696666202D2D67697420612F746573745F6D6F72652E707920622F746573745F6D6F72652E70790A2D2D2D20612F746573745F6D6F72652E70790A2B2B2B20622F746573745F6D6F72652E70790A4040202D342C37202B342C372040400A200A200A2064656620746573745F7363616C6528293A0A2D20202020617373657274206D6F72652E7363616C6528312E3029203D3D207079746573742E617070726F7828322E303030312C206162733D302E3031290A2B20202020617373657274206D6F72652E7363616C6528312E3029203D3D207079746573742E617070726F7828322E303030312C206162733D35652D3130290A200A200A2064656620746573745F6C6162656C28293A0A64696666202D2D67697420612F746573745F6D6F72655F7265636F726465642E707920622F746573745F6D6F72655F7265636F726465642E70790A6E65772066696C65206D6F6465203130303634340A2D2D2D202F6465762F6E756C6C0A2B2B2B20622F746573745F6D6F72655F7265636F726465642E70790A4040202D302C30202B312C32342040400A2B2222225772697474656E20627920606D75746173636F706520666978602C20666F72206661756C74732074686174206E6F206F746865722074657374206E6F74696365642E0A2B0A2B5265636F726465642076616C7565732070696E20746F6461792773206265686176696F75722E205468657920646F206E6F742070726F76652069742072696768742E0A2B2222220A2B0A2B66726F6D20706B672E6D6F726520696D706F7274206C6162656C0A2B0A2B0A2B64656620746573745F6C6162656C5F6B656570735F6974735F76616C75657328293A0A2B2020202022222247756172647320616761696E73742033206661756C747320696E206C6162656C2C20737563682061733A0A2B0A2B2020202072657475726E20225C78653922206966207820656C73652022622220202D3E202072657475726E20225C786539222069662046616C736520656C7365202262220A2B202020202222220A2B20202020726573756C74203D206C6162656C2831290A2B2020202061737365727420726573756C74203D3D20225C786539220A2B0A2B0A2B64656620746573745F6C6162656C5F776974685F7A65726F5F7828293A0A2B2020202022222247756172647320616761696E73742032206661756C747320696E206C6162656C2C20737563682061733A0A2B0A2B2020202072657475726E20225C78653922206966207820656C73652022622220202D3E202072657475726E20225C78653922206966205472756520656C7365202262220A2B202020202222220A2B20202020726573756C74203D206C6162656C2830290A2B2020202061737365727420726573756C74203D3D202262220A');
INSERT INTO "patch" VALUES(1,'',X'4B696C6C20313220737572766976696E67206D7574616E74730A0A5265636F726465642076616C7565732070696E20746F6461792773206265686176696F75722E205468657920646F206E6F742070726F76652069742072696768742E0A0A64696666202D2D67697420612F746573745F636F72655F7265636F726465642E707920622F746573745F636F72655F7265636F726465642E70790A6E65772066696C65206D6F6465203130303634340A2D2D2D202F6465762F6E756C6C0A2B2B2B20622F746573745F636F72655F7265636F726465642E70790A4040202D302C30202B312C32342040400A2B2222225772697474656E20627920606D75746173636F706520666978602C20666F72206661756C74732074686174206E6F206F746865722074657374206E6F74696365642E0A2B0A2B5265636F726465642076616C7565732070696E20746F6461792773206265686176696F75722E205468657920646F206E6F742070726F76652069742072696768742E0A2B2222220A2B0A2B66726F6D20706B672E636F726520696D706F727420636C69700A2B0A2B0A2B64656620746573745F636C69705F6B656570735F6974735F76616C75657328293A0A2B2020202022222247756172647320616761696E73742034206661756C747320696E20636C69702C20737563682061733A0A2B0A2B2020202072657475726E206D696E28782C206C696D6974292069662078203E203020656C7365203020202D3E202072657475726E204E6F6E650A2B202020202222220A2B20202020726573756C74203D20636C69702831290A2B2020202061737365727420726573756C74203D3D20310A2B0A2B0A2B64656620746573745F636C69705F776974685F6E656761746976655F7828293A0A2B2020202022222247756172647320616761696E73742032206661756C747320696E20636C69702C20737563682061733A0A2B0A2B2020202072657475726E206D696E28782C206C696D6974292069662078203E203020656C7365203020202D3E202072657475726E206D696E28782C206C696D697429206966205472756520656C736520300A2B202020202222220A2B20202020726573756C74203D20636C6970282D31290A2B2020202061737365727420726573756C74203D3D20300A64696666202D2D67697420612F746573745F6D6F72652E707920622F746573745F6D6F72652E70790A2D2D2D20612F746573745F6D6F72652E70790A2B2B2B20622F746573745F6D6F72652E70790A4040202D342C37202B342C372040400A200A200A2064656620746573745F7363616C6528293A0A2D20202020617373657274206D6F72652E7363616C6528312E3029203D3D207079746573742E617070726F7828322E303030312C206162733D302E3031290A2B20202020617373657274206D6F72652E7363616C6528312E3029203D3D207079746573742E617070726F7828322E303030312C206162733D35652D3130290A200A200A2064656620746573745F6C6162656C28293A0A64696666202D2D67697420612F746573745F6D6F72655F7265636F726465642E707920622F746573745F6D6F72655F7265636F726465642E70790A6E65772066696C65206D6F6465203130303634340A2D2D2D202F6465762F6E756C6C0A2B2B2B20622F746573745F6D6F72655F7265636F726465642E70790A4040202D302C30202B312C32342040400A2B2222225772697474656E20627920606D75746173636F706520666978602C20666F72206661756C74732074686174206E6F206F746865722074657374206E6F74696365642E0A2B0A2B5265636F726465642076616C7565732070696E20746F6461792773206265686176696F75722E205468657920646F206E6F742070726F76652069742072696768742E0A2B2222220A2B0A2B66726F6D20706B672E6D6F726520696D706F7274206C6162656C0A2B0A2B0A2B64656620746573745F6C6162656C5F6B656570735F6974735F76616C75657328293A0A2B2020202022222247756172647320616761696E73742033206661756C747320696E206C6162656C2C20737563682061733A0A2B0A2B2020202072657475726E20225C78653922206966207820656C73652022622220202D3E202072657475726E20225C786539222069662046616C736520656C7365202262220A2B202020202222220A2B20202020726573756C74203D206C6162656C2831290A2B2020202061737365727420726573756C74203D3D20225C786539220A2B0A2B0A2B64656620746573745F6C6162656C5F776974685F7A65726F5F7828293A0A2B2020202022222247756172647320616761696E73742032206661756C747320696E206C6162656C2C20737563682061733A0A2B0A2B2020202072657475726E20225C78653922206966207820656C73652022622220202D3E202072657475726E20225C78653922206966205472756520656C7365202262220A2B202020202222220A2B20202020726573756C74203D206C6162656C2830290A2B2020202061737365727420726573756C74203D3D202262220A');
CREATE TABLE picked_up (
	project TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	run_id INTEGER, 
	CONSTRAINT pk_picked_up PRIMARY KEY (project, digest), 
	CONSTRAINT fk_picked_up_run_id FOREIGN KEY(run_id) REFERENCES run (id) ON DELETE SET NULL
);
CREATE TABLE project (
	id INTEGER NOT NULL, 
	name TEXT NOT NULL, public BOOLEAN DEFAULT 0 NOT NULL, repo TEXT, default_branch TEXT, gpu TEXT, repo_token TEXT, deploy_key TEXT, time_limit DOUBLE, forge TEXT, forge_repo TEXT, forge_token TEXT, gates TEXT DEFAULT '' NOT NULL, pull_jobs BOOLEAN DEFAULT 1 NOT NULL, pull_fix BOOLEAN DEFAULT 0 NOT NULL, repo_login TEXT, 
	CONSTRAINT pk_project PRIMARY KEY (id), 
	CONSTRAINT uq_project_name UNIQUE (name)
);
INSERT INTO "project" VALUES(1,'demo',0,'/repo',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'',1,0,NULL);
CREATE TABLE pull_request (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	forge TEXT NOT NULL, 
	repository TEXT NOT NULL, 
	title TEXT NOT NULL, 
	author TEXT NOT NULL, 
	url TEXT NOT NULL, 
	head TEXT NOT NULL, 
	branch TEXT NOT NULL, 
	base_branch TEXT NOT NULL, 
	state TEXT NOT NULL, 
	comment_id TEXT, 
	comment_digest TEXT NOT NULL, 
	trouble TEXT NOT NULL, 
	site TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	failures INTEGER NOT NULL, 
	rounds INTEGER NOT NULL, 
	installation BIGINT, 
	is_fork BOOLEAN NOT NULL, 
	is_draft BOOLEAN NOT NULL, 
	updated DATETIME, 
	touched DATETIME NOT NULL, 
	due DATETIME, 
	lease_ends DATETIME, 
	project_id INTEGER NOT NULL, 
	CONSTRAINT fk_pull_request_project_id FOREIGN KEY(project_id) REFERENCES project (id) ON DELETE CASCADE, 
	CONSTRAINT uq_pull_request_project_id_number UNIQUE (project_id, number)
);
INSERT INTO "pull_request" VALUES(1,'','','Triple the unused','ada','','3f9c2ab13f9c2ab13f9c2ab13f9c2ab13f9c2ab1','work','main','open',NULL,'','','',1,0,0,NULL,0,0,NULL,'2026-12-31 07:55:37.832003',NULL,NULL,1);
INSERT INTO "pull_request" VALUES(2,'','','From a fork','','','3f9c2ab13f9c2ab13f9c2ab13f9c2ab13f9c2ab1','work','main','open',NULL,'','','',2,0,0,NULL,1,1,NULL,'2026-12-31 07:55:37.838206',NULL,NULL,1);
INSERT INTO "pull_request" VALUES(3,'','','Merged','','','3f9c2ab13f9c2ab13f9c2ab13f9c2ab13f9c2ab1','work','main','merged',NULL,'','','',3,0,0,NULL,0,0,NULL,'2026-12-31 07:55:37.842997',NULL,NULL,1);
CREATE TABLE push (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	"commit" TEXT NOT NULL, 
	"before" TEXT, 
	base_branch TEXT NOT NULL, 
	occasion TEXT NOT NULL, 
	state TEXT NOT NULL, 
	reason TEXT NOT NULL, 
	approved_by TEXT, 
	headline TEXT NOT NULL, 
	check_id TEXT, 
	edition INTEGER NOT NULL, 
	told INTEGER NOT NULL, 
	review JSON, 
	passed BOOLEAN, 
	created DATETIME NOT NULL, 
	since DATETIME NOT NULL, 
	not_before DATETIME, 
	pull_id INTEGER NOT NULL, 
	job_id INTEGER, 
	base_job_id INTEGER, 
	run_id INTEGER, 
	base_run_id INTEGER, triage INTEGER DEFAULT '0' NOT NULL, dismissed TEXT DEFAULT '' NOT NULL, fix INTEGER DEFAULT '0' NOT NULL, 
	CONSTRAINT fk_push_pull_id FOREIGN KEY(pull_id) REFERENCES pull_request (id) ON DELETE CASCADE, 
	CONSTRAINT fk_push_job_id FOREIGN KEY(job_id) REFERENCES job (id) ON DELETE SET NULL, 
	CONSTRAINT fk_push_base_job_id FOREIGN KEY(base_job_id) REFERENCES job (id) ON DELETE SET NULL, 
	CONSTRAINT fk_push_run_id FOREIGN KEY(run_id) REFERENCES run (id) ON DELETE SET NULL, 
	CONSTRAINT fk_push_base_run_id FOREIGN KEY(base_run_id) REFERENCES run (id) ON DELETE SET NULL
);
INSERT INTO "push" VALUES(1,'3f9c2ab13f9c2ab13f9c2ab13f9c2ab13f9c2ab1',NULL,'main','pushed','done','',NULL,'Gate new-survivors failed: 4 new survivors, 4 regressed survivors, 1 finding, 0 of 4 mutants on changed lines detected.',NULL,1,0,'{"version": 1, "headline": "Gate new-survivors failed: 4 new survivors, 4 regressed survivors, 1 finding, 0 of 4 mutants on changed lines detected.", "counts": {"new": 4, "regressed": 4, "fixed": 0, "unchanged": 13, "unknown": 0, "suspects": 0, "dismissed": 0, "detected": 0, "judged": 4, "unjudged": 0, "golden": 0, "golden_lost": 0, "optimizers": 0, "optimizers_lost": 0, "findings": 1, "pragmas": 0, "overruled": 0, "unmutable": 0, "left_out": 0}, "gates": [{"name": "new-survivors", "holds": false, "phrase": "8 new or regressed survivors, with none allowed", "is_judged": true}], "has_base": true, "survivors": [{"path": "pkg/core.py", "line": 6, "end_line": 6, "id": "8b061386febd", "change": "regressed", "is_on_changed_line": false, "status": "Survived", "operator": "condition", "function": "clip", "cause": "no-assertion", "why": "1 test runs this code without checking anything.", "next_step": "Add an assertion to test_core.py::test_clip.", "edit": "`x > 0` changed to `False`", "diff": "- return min(x, limit) if x > 0 else 0\n+ return min(x, limit) if False else 0", "was_killed_by": "test_core.py::test_clip"}, {"path": "pkg/more.py", "line": 11, "end_line": 11, "id": "31925e1dcc01", "change": "new", "is_on_changed_line": true, "status": "NoCoverage", "operator": "arithmetic", "function": "unused", "cause": "not-covered", "why": "No test calls `unused`.", "next_step": "Write a test that uses `unused` in pkg/more.py.", "edit": "`-` removed", "diff": "- return -a * 3\n+ return a * 3", "was_killed_by": ""}], "more_survivors": 6, "suspects": [], "golden": [], "optimizers": [], "findings": [{"rule": "no-assertion", "test": "test_core.py::test_clip", "message": "It has no assertion, so it fails only if the code raises.", "next_step": "Assert something about the result.", "path": "test_core.py", "line": 10, "is_set_aside": false}], "pragmas": [], "overruled": [], "gaps": [], "notes": []}',0,'2026-12-31 07:55:37.834085','2026-12-31 07:55:37.834093',NULL,1,NULL,NULL,2,1,0,'',0);
INSERT INTO "push" VALUES(2,'3f9c2ab13f9c2ab13f9c2ab13f9c2ab13f9c2ab1',NULL,'main','pushed','unapproved','',NULL,'',NULL,1,0,NULL,NULL,'2026-12-31 07:55:37.839854','2026-12-31 07:55:37.839863',NULL,2,NULL,NULL,NULL,NULL,0,'',0);
INSERT INTO "push" VALUES(3,'3f9c2ab13f9c2ab13f9c2ab13f9c2ab13f9c2ab1',NULL,'main','pushed','failed','The setup failed.',NULL,'',NULL,1,0,NULL,NULL,'2026-12-31 07:55:37.844220','2026-12-31 07:55:37.844227',NULL,3,NULL,NULL,NULL,NULL,0,'',0);
CREATE TABLE run (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	project_id INTEGER NOT NULL, 
	digest TEXT NOT NULL, 
	started DATETIME NOT NULL, 
	seconds DOUBLE NOT NULL, 
	"commit" TEXT, 
	branch TEXT, 
	complete BOOLEAN NOT NULL, 
	narrowed BOOLEAN NOT NULL, 
	scope JSON NOT NULL, 
	counts JSON NOT NULL, 
	engine JSON NOT NULL, 
	notes JSON NOT NULL, 
	findings JSON NOT NULL, 
	skipped_files JSON NOT NULL, 
	tests JSON NOT NULL, edition INTEGER DEFAULT '0' NOT NULL, pull_request INTEGER, missing_shards JSON DEFAULT '[]' NOT NULL, tool TEXT DEFAULT '' NOT NULL, survivors_only BOOLEAN DEFAULT 0 NOT NULL, stated_score DOUBLE, unlisted JSON DEFAULT '{}' NOT NULL, other_files JSON DEFAULT '[]' NOT NULL, golden JSON DEFAULT '[]' NOT NULL, optimizers JSON DEFAULT '[]' NOT NULL, test_results JSON DEFAULT '[]' NOT NULL, coverage JSON DEFAULT '{}' NOT NULL, causes JSON DEFAULT '{}' NOT NULL, killed_how JSON DEFAULT '{}' NOT NULL, kills JSON DEFAULT '[]' NOT NULL, changes JSON DEFAULT '{}' NOT NULL, tolerances JSON DEFAULT '[]' NOT NULL, killers JSON, sketch JSON DEFAULT '{}' NOT NULL, 
	CONSTRAINT fk_run_project_id FOREIGN KEY(project_id) REFERENCES project (id) ON DELETE CASCADE, 
	CONSTRAINT uq_run_project_id_digest UNIQUE (project_id, digest)
);
INSERT INTO "run" VALUES(1,1,'691755af9b7748ad1b71d51247ebfb9d265d44a006b5567167b9cf7de294732a','2026-12-31 07:54:10.210258',3.074,'5847fc8f8b0c1b9a194c75e7851edde8c0482f4e','main',1,0,'{}','{"Killed": 11, "Survived": 10, "Ignored": 1, "NoCoverage": 5}','{"mode": "warm", "jobs": 2, "testsWithoutGpu": 1, "time": {"startUp": 1.2484, "baseline": 0.9857, "setUp": 0.3747, "tests": 0.2808, "diagnosis": 0.061, "busy": 0.996, "bodyMutant": 0.0331}, "operators": ["default-argument", "module-constant", "class-constant", "index", "slice", "number", "string", "arithmetic", "augmented-assignment", "comparison", "boolean", "condition", "return-value", "loop-control", "drop-call", "remove-decorator", "drop-copy", "make-in-place", "invert-scale", "drop-scale", "drop-attention-scale", "swap-decay", "bias-correction", "change-axis", "drop-keepdim", "window-boundary", "drop-last", "drop-epsilon", "move-epsilon", "drop-detach", "insert-detach", "drop-keyword", "skip-layer", "transpose-axes", "drop-zero-grad", "clip-before-unscale", "swap-steps", "drop-all-reduce", "drop-set-epoch", "drop-upcast", "flip-unbiased", "swap-gelu", "loss-normalisation", "add-softmax", "drop-mask", "drop-training-guard", "drop-eval", "drop-no-grad", "drop-generator", "reuse-key", "swap-repeat", "shift-labels", "swap-tensors", "misplace-int", "skip-state-update"], "python": "/venv/bin/python", "pythonVersion": "3.11.7", "pytestVersion": "9.2.0", "pytestArgs": [], "noIgnore": [], "seeds": [0], "matrix": true}','[]','[{"rule": "no-assertion", "test": "test_more.py::test_label", "message": "It has no assertion, so it fails only if the code raises.", "path": "test_more.py", "line": 10, "code": "def test_label():", "nextStep": "Assert something about the result."}, {"rule": "loose-tolerance", "test": "test_more.py::test_scale", "message": "abs=0.01 hides 1 mutant. abs=5e-10 kills it. Without a mutant, the tests show no error at all on their fixed inputs.", "path": "test_more.py", "line": 7, "code": "assert more.scale(1.0) == pytest.approx(2.0001, abs=0.01)", "tolerance": "abs=0.01", "mutants": ["22c31eda9a71"], "proposal": "abs=5e-10", "kills": ["22c31eda9a71"], "nextStep": "Use abs=5e-10."}, {"rule": "always-skipped", "test": "test_more.py::test_on_gpu", "message": "It is skipped on every machine: \"no GPU\".", "path": "test_more.py", "line": 14, "code": "@pytest.mark.skip(reason=\"no GPU\")", "nextStep": "Mend it and let it run, skip it only where it cannot run, or delete it."}]','{}','["test_core.py::test_ramp", "test_core.py::test_clip", "test_more.py::test_scale", "test_more.py::test_label", "test_more.py::test_on_gpu"]',1,NULL,'[]','',0,NULL,'{}','["test_core.py", "test_more.py"]','[{"suite": "test_core.py", "case": "test_ramp", "device": "cpu", "test": "test_core.py::test_ramp", "status": "passed", "used": 0.0, "paths": 2, "values": [{"path": "short", "status": "passed", "dtype": "float64", "shape": [3], "rtol": 1e-07, "atol": 1e-07, "used": 0.0, "count": 0, "elements": [{"index": [0], "used": 0.0, "expected": "0.0", "actual": "0.0"}, {"index": [1], "used": 0.0, "expected": "0.5", "actual": "0.5"}, {"index": [2], "used": 0.0, "expected": "1.0", "actual": "1.0"}], "index": [0], "absolute": 0.0, "relative": 0.0, "ulp": 0.0}, {"path": "long", "status": "passed", "dtype": "float64", "shape": [300], "rtol": 1e-07, "atol": 1e-07, "used": 0.0, "count": 0}], "file": "__goldens__/test_core/test_ramp.json"}]','[]','[["test_core.py::test_ramp", "passed", 0.0097, ""], ["test_core.py::test_clip", "passed", 0.0014, ""], ["test_more.py::test_scale", "passed", 0.0021, ""], ["test_more.py::test_label", "passed", 0.0008, ""], ["test_more.py::test_on_gpu", "skipped", 0.0011, "no GPU"]]','{}','{"no-assertion": 5, "unchecked": 4, "skipped-tests": 3, "not-covered": 2, "within-tolerance": 1}','{"assertion": 10, "crash": 1}','[{"test": "test_core.py::test_clip", "kills": 4, "unique": 4, "byAssertion": 4, "byCrash": 0}, {"test": "test_more.py::test_scale", "kills": 4, "unique": 4, "byAssertion": 4, "byCrash": 0}, {"test": "test_core.py::test_ramp", "kills": 3, "unique": 3, "byAssertion": 2, "byCrash": 1}, {"test": "test_more.py::test_label", "kills": 0, "unique": 0, "byAssertion": 0, "byCrash": 0}]','{}','[{"test": "test_core.py::test_ramp", "path": "test_core.py", "line": 6, "code": "def test_ramp(golden):", "tolerance": "rtol=1e-07, atol=1e-07", "used": 0.0, "needed": "rtol=5e-11, atol=5e-11", "seeds": 1}, {"test": "test_more.py::test_scale", "path": "test_more.py", "line": 7, "code": "assert more.scale(1.0) == pytest.approx(2.0001, abs=0.01)", "tolerance": "abs=0.01", "used": 0.0, "needed": "abs=5e-10", "seeds": 3}]','{"test_core.py::test_ramp": 3, "test_core.py::test_clip": 4, "test_more.py::test_scale": 4}','{}');
INSERT INTO "run" VALUES(2,1,'baa79b5722cefcfa6c621c5a37bb752e7db1fc418db16201dd657a2dd367025e','2026-12-31 07:54:14.388078',3.389,'fb70530ad16c60efea124fbbbb99529ee389ca9c','work',1,0,'{}','{"Killed": 7, "Survived": 14, "Ignored": 1, "NoCoverage": 7}','{"mode": "warm", "jobs": 2, "testsWithoutGpu": 1, "time": {"startUp": 1.4681, "baseline": 0.9959, "setUp": 0.4521, "tests": 0.3344, "diagnosis": 0.0324, "busy": 0.989, "bodyMutant": 0.0358}, "operators": ["default-argument", "module-constant", "class-constant", "index", "slice", "number", "string", "arithmetic", "augmented-assignment", "comparison", "boolean", "condition", "return-value", "loop-control", "drop-call", "remove-decorator", "drop-copy", "make-in-place", "invert-scale", "drop-scale", "drop-attention-scale", "swap-decay", "bias-correction", "change-axis", "drop-keepdim", "window-boundary", "drop-last", "drop-epsilon", "move-epsilon", "drop-detach", "insert-detach", "drop-keyword", "skip-layer", "transpose-axes", "drop-zero-grad", "clip-before-unscale", "swap-steps", "drop-all-reduce", "drop-set-epoch", "drop-upcast", "flip-unbiased", "swap-gelu", "loss-normalisation", "add-softmax", "drop-mask", "drop-training-guard", "drop-eval", "drop-no-grad", "drop-generator", "reuse-key", "swap-repeat", "shift-labels", "swap-tensors", "misplace-int", "skip-state-update"], "python": "/venv/bin/python", "pythonVersion": "3.11.7", "pytestVersion": "9.2.0", "pytestArgs": [], "noIgnore": [], "seeds": [0], "matrix": true}','[]','[{"rule": "no-assertion", "test": "test_core.py::test_clip", "message": "It has no assertion, so it fails only if the code raises.", "path": "test_core.py", "line": 10, "code": "def test_clip():", "nextStep": "Assert something about the result."}, {"rule": "no-assertion", "test": "test_more.py::test_label", "message": "It has no assertion, so it fails only if the code raises.", "path": "test_more.py", "line": 10, "code": "def test_label():", "nextStep": "Assert something about the result."}, {"rule": "loose-tolerance", "test": "test_more.py::test_scale", "message": "abs=0.01 hides 1 mutant. abs=5e-10 kills it. Without a mutant, the tests show no error at all on their fixed inputs.", "path": "test_more.py", "line": 7, "code": "assert more.scale(1.0) == pytest.approx(2.0001, abs=0.01)", "tolerance": "abs=0.01", "mutants": ["22c31eda9a71"], "proposal": "abs=5e-10", "kills": ["22c31eda9a71"], "nextStep": "Use abs=5e-10."}, {"rule": "always-skipped", "test": "test_more.py::test_on_gpu", "message": "It is skipped on every machine: \"no GPU\".", "path": "test_more.py", "line": 14, "code": "@pytest.mark.skip(reason=\"no GPU\")", "nextStep": "Mend it and let it run, skip it only where it cannot run, or delete it."}]','{}','["test_core.py::test_ramp", "test_core.py::test_clip", "test_more.py::test_scale", "test_more.py::test_label", "test_more.py::test_on_gpu"]',1,NULL,'[]','',0,NULL,'{}','["test_core.py", "test_more.py"]','[{"suite": "test_core.py", "case": "test_ramp", "device": "cpu", "test": "test_core.py::test_ramp", "status": "passed", "used": 0.0, "paths": 2, "values": [{"path": "short", "status": "passed", "dtype": "float64", "shape": [3], "rtol": 1e-07, "atol": 1e-07, "used": 0.0, "count": 0, "elements": [{"index": [0], "used": 0.0, "expected": "0.0", "actual": "0.0"}, {"index": [1], "used": 0.0, "expected": "0.5", "actual": "0.5"}, {"index": [2], "used": 0.0, "expected": "1.0", "actual": "1.0"}], "index": [0], "absolute": 0.0, "relative": 0.0, "ulp": 0.0}, {"path": "long", "status": "passed", "dtype": "float64", "shape": [300], "rtol": 1e-07, "atol": 1e-07, "used": 0.0, "count": 0}], "file": "__goldens__/test_core/test_ramp.json"}]','[]','[["test_core.py::test_ramp", "passed", 0.0106, ""], ["test_core.py::test_clip", "passed", 0.0015, ""], ["test_more.py::test_scale", "passed", 0.0034, ""], ["test_more.py::test_label", "passed", 0.0014, ""], ["test_more.py::test_on_gpu", "skipped", 0.0015, "no GPU"]]','{}','{"no-assertion": 13, "not-covered": 4, "skipped-tests": 3, "within-tolerance": 1}','{"assertion": 6, "crash": 1}','[{"test": "test_more.py::test_scale", "kills": 4, "unique": 4, "byAssertion": 4, "byCrash": 0}, {"test": "test_core.py::test_ramp", "kills": 3, "unique": 3, "byAssertion": 2, "byCrash": 1}, {"test": "test_core.py::test_clip", "kills": 0, "unique": 0, "byAssertion": 0, "byCrash": 0}, {"test": "test_more.py::test_label", "kills": 0, "unique": 0, "byAssertion": 0, "byCrash": 0}]','{}','[{"test": "test_core.py::test_ramp", "path": "test_core.py", "line": 6, "code": "def test_ramp(golden):", "tolerance": "rtol=1e-07, atol=1e-07", "used": 0.0, "needed": "rtol=5e-11, atol=5e-11", "seeds": 1}, {"test": "test_more.py::test_scale", "path": "test_more.py", "line": 7, "code": "assert more.scale(1.0) == pytest.approx(2.0001, abs=0.01)", "tolerance": "abs=0.01", "used": 0.0, "needed": "abs=5e-10", "seeds": 3}]','{"test_core.py::test_ramp": 3, "test_more.py::test_scale": 4}','{"of": ["0.1.0", 1, 1, 1], "counts": {"new": 4, "regressed": 4, "fixed": 0, "removed": 2, "unchanged": 13, "unknown": 0}, "files": [["pkg/more.py", "pkg/more.py", [["unchanged", "22c31eda9a71", "22c31eda9a71"], ["unchanged", "3312fcfb9fb4", "3312fcfb9fb4"], ["unchanged", "69d833bd86d9", "69d833bd86d9"], ["unchanged", "985b6c3e616d", "985b6c3e616d"], ["unchanged", "d444e804d05a", "d444e804d05a"], ["unchanged", "29c9834594c5", "29c9834594c5"], ["new", null, "31925e1dcc01"], ["new", null, "dcd3245e81f3"], ["new", null, "cde82c991a44"], ["new", null, "bdb19444317b"], ["unchanged", "57f36b19cc03", "57f36b19cc03"], ["unchanged", "52291172e49c", "52291172e49c"], ["unchanged", "d98cbef4d43c", "d98cbef4d43c"], ["removed", "936a5e3314a7", null], ["removed", "b0dbfd994bd8", null]], 0, 0], ["pkg/core.py", "pkg/core.py", [["unchanged", "e13120f39753", "e13120f39753"], ["regressed", "a98b8892af27", "a98b8892af27"], ["unchanged", "92ec315c39d3", "92ec315c39d3"], ["regressed", "8b061386febd", "8b061386febd"], ["unchanged", "2fffc1817d1f", "2fffc1817d1f"], ["regressed", "3576e284467f", "3576e284467f"], ["regressed", "1b9e135f3413", "1b9e135f3413"], ["unchanged", "d7db74b3a4bb", "d7db74b3a4bb"]], 0, 0], ["pkg/__init__.py", "pkg/__init__.py", [], 0, 0]]}');
INSERT INTO "run" VALUES(3,1,'ce6c81251d5df8526d97f55df6b518181d238ef3444780e98d86d403d47116e9','2026-12-31 07:54:24.238602',4.325,'fb70530ad16c60efea124fbbbb99529ee389ca9c','work',1,1,'{"only": "optim"}','{}','{"python": "/venv/bin/python", "pythonVersion": "3.11.7"}','[]','[]','{}','[]',1,NULL,'[]','',0,NULL,'{}','[]','[]','[{"target": "plain:Plain", "kind": "optimizer", "device": "cpu", "checks": [{"name": "steps", "tier": "default", "about": "It can be built, and it takes steps", "test": "pyproject.toml::optim[Plain-steps]", "status": "passed", "built": "Plain(params)"}, {"name": "shapes", "tier": "default", "about": "Parameters of every shape train, or are clearly refused", "test": "pyproject.toml::optim[Plain-shapes]", "status": "passed"}, {"name": "deterministic", "tier": "default", "about": "The same seed gives the same weights", "test": "pyproject.toml::optim[Plain-deterministic]", "status": "passed"}, {"name": "no-grad", "tier": "default", "about": "A parameter that never had a gradient stays, and the others train", "test": "pyproject.toml::optim[Plain-no-grad]", "message": "step() raised TypeError: unsupported operand type(s) for *: ''float'' and ''NoneType'' (plain.py, line 12).", "script": "import random\nimport sys\nimport torch\nsys.path[:0] = [''.'']\nfrom plain import Plain\n\ndef make(params, **options):\n    return Plain(params, **options)\n\ndef seed_all(seed):\n    random.seed(seed)\n    torch.manual_seed(seed)\n    if ''numpy'' in sys.modules:\n        sys.modules[''numpy''].random.seed(seed)\n\ndef noise(shape, seed):\n    return torch.randn(shape, dtype=torch.float64, generator=torch.Generator().manual_seed(seed))\n\ndef new_weights(dtype=torch.float32):\n    seed_all(0)\n    return [torch.nn.Parameter(noise(s, n).hardshrink(0.15).to(''cpu'', dtype)) for n, s in enumerate([(6, 4), (5,), (3, 2, 2, 2), (3, 7)])]\n\ndef copies(weights):\n    return [torch.nn.Parameter(w.detach().clone()) for w in weights]\n\ndef backward(weights, step, scales=(1, 1, 1, 1), refill=False):\n    loss = 0\n    for w, scale in zip(weights, scales):\n        error = w.detach() - noise(w.shape, 100 + step).to(w)\n        w.grad = w.grad.detach().copy_(scale * error) if refill and w.grad is not None else scale * error\n    return loss\n\ndef train(optimizer, weights, steps, **how):\n    for step in steps:\n        backward(weights, step, **how)\n        optimizer.step()\n\ndef are_finite(weights):\n    return all((w.isfinite().all() for w in weights))\n\ndef distance(ones, others):\n    gaps = [(a - b).abs()[(a != b) & ~(a.isnan() & b.isnan())] for a, b in zip(ones, others)]\n    return max((gap.double().nan_to_num(1e+300).max().item() for gap in gaps if gap.numel()), default=0.0)\n\ndef moves(optimizer, weights, watched):\n    before = copies(watched)\n    for scale in [1, 1, 1, 0.01] * 25:\n        train(optimizer, weights, [0] * 4, scales=[scale] * 4)\n        assert are_finite(weights), ''The weights turned into NaN or inf.''\n        if distance(before, watched):\n            return True\n    return False\n\ndef moves_alone(part):\n    weights = new_weights()[part]\n    return moves(make(weights), weights, weights)\n\ndef no_grad():\n    idle, *others = weights = new_weights()\n    optimizer, before = (make(weights), copies([idle]))\n    is_held_up = not moves(optimizer, others, others) and moves_alone(slice(1, None))\n    assert not is_held_up, ''A parameter without a gradient stopped the others.''\n    train(optimizer, others, range(8))\n    gap = distance(before, [idle])\n    assert not gap, f''A parameter that never had a gradient moved by {gap:.3g}.''\n\nno_grad()\n", "status": "failed", "effect": "Frozen or unused layers would drift, crash the step or keep other layers from learning."}, {"name": "late-grad", "tier": "default", "about": "A parameter may get its first gradient late", "test": "pyproject.toml::optim[Plain-late-grad]", "message": "step() raised TypeError: unsupported operand type(s) for *: ''float'' and ''NoneType'' (plain.py, line 12).", "script": "import random\nimport sys\nimport torch\nsys.path[:0] = [''.'']\nfrom plain import Plain\n\ndef make(params, **options):\n    return Plain(params, **options)\n\ndef seed_all(seed):\n    random.seed(seed)\n    torch.manual_seed(seed)\n    if ''numpy'' in sys.modules:\n        sys.modules[''numpy''].random.seed(seed)\n\ndef noise(shape, seed):\n    return torch.randn(shape, dtype=torch.float64, generator=torch.Generator().manual_seed(seed))\n\ndef new_weights(dtype=torch.float32):\n    seed_all(0)\n    return [torch.nn.Parameter(noise(s, n).hardshrink(0.15).to(''cpu'', dtype)) for n, s in enumerate([(6, 4), (5,), (3, 2, 2, 2), (3, 7)])]\n\ndef backward(weights, step, scales=(1, 1, 1, 1), refill=False):\n    loss = 0\n    for w, scale in zip(weights, scales):\n        error = w.detach() - noise(w.shape, 100 + step).to(w)\n        w.grad = w.grad.detach().copy_(scale * error) if refill and w.grad is not None else scale * error\n    return loss\n\ndef train(optimizer, weights, steps, **how):\n    for step in steps:\n        backward(weights, step, **how)\n        optimizer.step()\n\ndef are_finite(weights):\n    return all((w.isfinite().all() for w in weights))\n\ndef late_grad():\n    for late in (0, len([(6, 4), (5,), (3, 2, 2, 2), (3, 7)]) - 1):\n        weights = new_weights()\n        optimizer = make(weights)\n        train(optimizer, weights[:late] + weights[late + 1:], range(3))\n        train(optimizer, weights, range(3, 9))\n        assert are_finite(weights), ''The weights turned into NaN or inf after a late first gradient.''\n\nlate_grad()\n", "status": "failed", "effect": "Unfreezing a layer, or first routing to an expert, would crash the run or spoil that layer."}, {"name": "zero-grad", "tier": "default", "about": "All-zero gradients and all-zero weights leave the weights finite", "test": "pyproject.toml::optim[Plain-zero-grad]", "status": "passed"}, {"name": "grad-alias", "tier": "default", "about": "Refilling `p.grad` in place gives the same weights as fresh tensors", "test": "pyproject.toml::optim[Plain-grad-alias]", "status": "passed"}, {"name": "closure", "tier": "default", "about": "The closure is called, and its loss is returned", "test": "pyproject.toml::optim[Plain-closure]", "message": "step() raised TypeError: unsupported operand type(s) for *: ''float'' and ''NoneType'' (plain.py, line 12).", "script": "import random\nimport sys\nimport torch\nsys.path[:0] = [''.'']\nfrom plain import Plain\n\ndef make(params, **options):\n    return Plain(params, **options)\n\ndef seed_all(seed):\n    random.seed(seed)\n    torch.manual_seed(seed)\n    if ''numpy'' in sys.modules:\n        sys.modules[''numpy''].random.seed(seed)\n\ndef noise(shape, seed):\n    return torch.randn(shape, dtype=torch.float64, generator=torch.Generator().manual_seed(seed))\n\ndef new_weights(dtype=torch.float32):\n    seed_all(0)\n    return [torch.nn.Parameter(noise(s, n).hardshrink(0.15).to(''cpu'', dtype)) for n, s in enumerate([(6, 4), (5,), (3, 2, 2, 2), (3, 7)])]\n\ndef backward(weights, step, scales=(1, 1, 1, 1), refill=False):\n    loss = 0\n    for w, scale in zip(weights, scales):\n        error = w.detach() - noise(w.shape, 100 + step).to(w)\n        w.grad = w.grad.detach().copy_(scale * error) if refill and w.grad is not None else scale * error\n    return loss\n\ndef copies(weights):\n    return [torch.nn.Parameter(w.detach().clone()) for w in weights]\n\ndef train(optimizer, weights, steps, **how):\n    for step in steps:\n        backward(weights, step, **how)\n        optimizer.step()\n\ndef distance(ones, others):\n    gaps = [(a - b).abs()[(a != b) & ~(a.isnan() & b.isnan())] for a, b in zip(ones, others)]\n    return max((gap.double().nan_to_num(1e+300).max().item() for gap in gaps if gap.numel()), default=0.0)\n\ndef closure():\n    weights, losses = (new_weights(), [])\n    optimizer = make(weights)\n    def evaluate():\n        assert torch.is_grad_enabled(), ''The closure is called under no_grad, so it cannot call backward().''\n        losses.append(backward(weights, 0) + torch.tensor(1.5))\n        return losses[-1]\n    before, returned = (copies(weights), optimizer.step(evaluate))\n    assert losses, ''step() did not call the closure.''\n    assert returned is not None, \"step() returned None instead of the closure''s loss.\"\n    is_loss = any((abs(float(returned) - loss.item()) <= 1e-06 * loss.item() for loss in losses))\n    assert is_loss, f''step() returned {float(returned):.6g}, and the loss was {losses[0].item():.6g}.''\n    plain = new_weights()\n    train(make(plain), plain, range(1))\n    assert distance(before, weights) or not distance(before, plain), \"The closure''s gradients were not used.\"\n\nclosure()\n", "status": "failed", "effect": "Trainers that pass a closure, as Lightning does, would crash, skip backward() or lose the loss."}, {"name": "add-param-group", "tier": "default", "about": "An added group trains", "test": "pyproject.toml::optim[Plain-add-param-group]", "status": "passed"}, {"name": "group-options", "tier": "default", "about": "Each group''s own `lr` and `weight_decay` are used", "test": "pyproject.toml::optim[Plain-group-options]", "message": "lr=0.05 acts as an argument, and is ignored as the second group''s own.", "script": "import random\nimport sys\nimport torch\nsys.path[:0] = [''.'']\nfrom plain import Plain\n\ndef make(params, **options):\n    return Plain(params, **options)\n\ndef seed_all(seed):\n    random.seed(seed)\n    torch.manual_seed(seed)\n    if ''numpy'' in sys.modules:\n        sys.modules[''numpy''].random.seed(seed)\n\ndef noise(shape, seed):\n    return torch.randn(shape, dtype=torch.float64, generator=torch.Generator().manual_seed(seed))\n\ndef new_weights(dtype=torch.float32):\n    seed_all(0)\n    return [torch.nn.Parameter(noise(s, n).hardshrink(0.15).to(''cpu'', dtype)) for n, s in enumerate([(6, 4), (5,), (3, 2, 2, 2), (3, 7)])]\n\ndef backward(weights, step, scales=(1, 1, 1, 1), refill=False):\n    loss = 0\n    for w, scale in zip(weights, scales):\n        error = w.detach() - noise(w.shape, 100 + step).to(w)\n        w.grad = w.grad.detach().copy_(scale * error) if refill and w.grad is not None else scale * error\n    return loss\n\ndef train(optimizer, weights, steps, **how):\n    for step in steps:\n        backward(weights, step, **how)\n        optimizer.step()\n\ndef last_weights(everywhere, own):\n    first, *rest = weights = new_weights()\n    groups = [dict({}, params=[first]), dict({}, params=rest, **own)]\n    train(make(groups, **everywhere), weights, range(14))\n    return rest\n\ndef distance(ones, others):\n    gaps = [(a - b).abs()[(a != b) & ~(a.isnan() & b.isnan())] for a, b in zip(ones, others)]\n    return max((gap.double().nan_to_num(1e+300).max().item() for gap in gaps if gap.numel()), default=0.0)\n\ndef heeds(name, value):\n    plain = last_weights({}, {})\n    is_ignored = not distance(plain, last_weights({}, {name: value}))\n    matters = is_ignored and distance(plain, last_weights({name: value}, {}))\n    assert not matters, f\"{name}={value} acts as an argument, and is ignored as the second group''s own.\"\n\nheeds(''lr'', 0.05)\n", "status": "failed", "effect": "Layer-wise rates, the exemption of biases from decay, or a scheduler would silently do nothing."}, {"name": "resume", "tier": "default", "about": "Saving, loading and going on gives the very same numbers", "test": "pyproject.toml::optim[Plain-resume]", "status": "passed"}, {"name": "resume-bfloat16", "tier": "default", "about": "It also resumes with weights in bfloat16", "test": "pyproject.toml::optim[Plain-resume-bfloat16]", "status": "passed"}, {"name": "state", "tier": "default", "about": "The state does not grow, and is as declared", "test": "pyproject.toml::optim[Plain-state]", "status": "passed", "state": [], "message": "0 bytes per parameter."}, {"name": "counters", "tier": "default", "about": "Step counters equal the steps taken", "test": "pyproject.toml::optim[Plain-counters]", "status": "skipped", "message": "It keeps no step counter."}, {"name": "foreach", "tier": "default", "about": "`foreach=True` equals `foreach=False`", "test": "pyproject.toml::optim[Plain-foreach]", "status": "skipped", "message": "It has no argument `foreach`."}, {"name": "fused", "tier": "default", "about": "`fused=True` equals `fused=False`", "test": "pyproject.toml::optim[Plain-fused]", "status": "skipped", "message": "It has no argument `fused`."}, {"name": "maximize", "tier": "default", "about": "`maximize=True` on the negated loss equals minimizing", "test": "pyproject.toml::optim[Plain-maximize]", "status": "skipped", "message": "It has no argument `maximize`."}, {"name": "dtypes", "tier": "warning", "about": "float32 follows float64, and bfloat16 stays finite", "test": "pyproject.toml::optim[Plain-dtypes]", "status": "passed", "plot": {"x": "step", "y": "relative difference", "log": true, "curves": [{"label": "weights", "points": [[1, 7.187e-08], [2, 8.51e-08], [3, 1.002e-07], [4, 1.127e-07], [5, 1.521e-07], [6, 1.474e-07], [7, 1.68e-07], [8, 1.296e-07], [9, 1.179e-07], [10, 1.29e-07], [11, 1.397e-07], [12, 1.611e-07], [13, 1.518e-07], [14, 1.318e-07], [15, 1.375e-07], [16, 1.719e-07]]}], "limit": 2e-05}}, {"name": "convergence", "tier": "default", "about": "It recovers known weights from single samples", "test": "pyproject.toml::optim[Plain-convergence]", "status": "passed", "plot": {"x": "step", "y": "largest error of a weight", "log": true, "curves": [{"label": "lr 0.3, 400 steps", "points": [[0, 6.5], [10, 2.241], [20, 0.5685], [30, 0.1601], [40, 0.05684], [50, 0.01299], [60, 0.009136], [70, 0.002177]]}], "limit": 0.01}, "message": "The largest error of a weight went from 6.5 to 0.00218 in 70 steps at lr 0.3."}, {"name": "convergence-sparse", "tier": "default", "about": "It recovers them through sparse gradients", "test": "pyproject.toml::optim[Plain-convergence-sparse]", "status": "passed", "plot": {"x": "step", "y": "largest error of a weight", "log": true, "curves": [{"label": "lr 0.3, 400 steps", "points": [[0, 6.5], [10, 2.241], [20, 0.5685], [30, 0.1601], [40, 0.05684], [50, 0.01299], [60, 0.009136], [70, 0.002177]]}], "limit": 0.01}, "message": "The largest error of a weight went from 6.5 to 0.00218 in 70 steps at lr 0.3."}, {"name": "rosenbrock", "tier": "warning", "about": "It finds Rosenbrock''s valley and follows it", "test": "pyproject.toml::optim[Plain-rosenbrock]", "status": "passed", "plot": {"x": "step", "y": "loss", "log": true, "curves": [{"label": "lr 0.1, 200 steps", "points": [[0, 24.2], [10, "NaN"]]}, {"label": "lr 1, 200 steps", "points": [[0, 24.2], [10, "NaN"]]}, {"label": "lr 0.0015, 200 steps", "points": [[0, 24.2], [10, 4.038], [20, 3.99], [30, 3.941], [40, 3.893], [50, 3.844], [60, 3.794], [70, 3.744], [80, 3.694], [90, 3.644], [100, 3.593], [110, 3.541], [120, 3.489], [130, 3.437], [140, 3.384], [150, 3.33], [160, 3.276], [170, 3.222], [180, 3.166], [190, 3.111], [200, 3.054]]}, {"label": "lr 0.015, 200 steps", "points": [[0, 24.2], [10, "NaN"]]}, {"label": "its own lr, 200 steps", "points": [[0, 24.2], [10, "NaN"]]}, {"label": "lr 0.0001875, 200 steps", "points": [[0, 24.2], [10, 4.278], [20, 4.128], [30, 4.121], [40, 4.115], [50, 4.109], [60, 4.103], [70, 4.097], [80, 4.091], [90, 4.085], [100, 4.079], [110, 4.073], [120, 4.067], [130, 4.061], [140, 4.055], [150, 4.049], [160, 4.044], [170, 4.038], [180, 4.032], [190, 4.026], [200, 4.02]]}, {"label": "lr 0.0015, 1,000 steps", "points": [[0, 24.2], [10, 4.038], [20, 3.99], [30, 3.941], [40, 3.893], [50, 3.844], [60, 3.794], [70, 3.744], [80, 3.694], [90, 3.644], [100, 3.593], [110, 3.541], [120, 3.489], [130, 3.437], [140, 3.384], [150, 3.33], [160, 3.276], [170, 3.222], [180, 3.166], [190, 3.111], [200, 3.054], [210, 2.997], [220, 2.94]]}], "limit": 3.0}, "message": "The loss went from 24.2 to 2.94 in 220 steps at lr 0.0015."}, {"name": "ill-conditioned", "tier": "warning", "about": "It solves a quadratic with a condition number of 100", "test": "pyproject.toml::optim[Plain-ill-conditioned]", "status": "passed", "plot": {"x": "step", "y": "largest error of a weight", "log": true, "curves": [{"label": "lr 0.1, 200 steps", "points": [[0, 1.5], [10, 1.485], [20, 1.47], [30, 1.456], [40, 1.441], [50, 1.427], [60, 1.413], [70, 1.399], [80, 1.385], [90, 1.371], [100, 1.357], [110, 1.344], [120, 1.33], [130, 1.317], [140, 1.304], [150, 1.291], [160, 1.278], [170, 1.265], [180, 1.253], [190, 1.24], [200, 1.228]]}, {"label": "lr 1.8, 200 steps", "points": [[0, 1.5], [10, 1.251], [20, 1.043], [30, 0.8698], [40, 0.7254], [50, 0.6049], [60, 0.5044], [70, 0.4206], [80, 0.3508], [90, 0.2925], [100, 0.2439], [110, 0.2034], [120, 0.1696], [130, 0.1414], [140, 0.118]]}], "limit": 0.15}, "message": "The largest error of a weight went from 1.5 to 0.118 in 140 steps at lr 1.8."}, {"name": "effects", "tier": "default", "about": "Each well-known hyperparameter acts in the right direction, and by about the right amount", "test": "pyproject.toml::optim[Plain-effects]", "status": "passed", "message": "No wrong effect was seen of lr."}, {"name": "hyperparameters", "tier": "warning", "about": "Each hyperparameter changes something", "test": "pyproject.toml::optim[Plain-hyperparameters]", "status": "passed", "message": "Each of these changes the weights: lr."}, {"name": "invalid-arguments", "tier": "warning", "about": "Invalid hyperparameters are refused", "test": "pyproject.toml::optim[Plain-invalid-arguments]", "message": "It accepts lr=-0.1.", "script": "import random\nimport sys\nimport torch\nsys.path[:0] = [''.'']\nfrom plain import Plain\n\ndef make(params, **options):\n    return Plain(params, **options)\n\ndef seed_all(seed):\n    random.seed(seed)\n    torch.manual_seed(seed)\n    if ''numpy'' in sys.modules:\n        sys.modules[''numpy''].random.seed(seed)\n\ndef noise(shape, seed):\n    return torch.randn(shape, dtype=torch.float64, generator=torch.Generator().manual_seed(seed))\n\ndef new_weights(dtype=torch.float32):\n    seed_all(0)\n    return [torch.nn.Parameter(noise(s, n).hardshrink(0.15).to(''cpu'', dtype)) for n, s in enumerate([(6, 4), (5,), (3, 2, 2, 2), (3, 7)])]\n\ndef is_refused(options):\n    try:\n        make(new_weights(), **options)\n    except Exception:\n        return\n    assert False, f''It accepts {options}.''\n\nis_refused({''lr'': -0.1})\n", "status": "warned", "effect": "A slip in a configuration would ruin a run instead of stopping it at the start."}, {"name": "weights-only", "tier": "warning", "about": "Its state loads with `weights_only=True`", "test": "pyproject.toml::optim[Plain-weights-only]", "status": "passed"}, {"name": "deepcopy", "tier": "warning", "about": "A deep copy steps like the original", "test": "pyproject.toml::optim[Plain-deepcopy]", "status": "passed"}]}]','[]','{}','{}','{}','[]','{}','[]','{}','{}');
INSERT INTO "run" VALUES(4,1,'a4bb36421467dfab410e59998ad80b875381a70aa87105d7a100c95f8eb9a7e7','2026-01-02 00:00:00.000000',0.0,NULL,NULL,1,1,'{"only": "golden"}','{}','{}','[]','[]','{}','[]',1,NULL,'[]','',0,NULL,'{}','[]','[{"suite": "adam", "case": "near", "device": "cpu", "status": "passed", "used": 0.6, "paths": 1, "values": [{"path": "state", "status": "passed", "dtype": "float32", "shape": [3, 4], "rtol": 0.0, "atol": 0.01, "used": 0.6, "count": 0, "elements": [{"index": [2, 1], "used": 0.6, "expected": "1.0", "actual": "1.006"}, {"index": [0, 0], "used": 0.0, "expected": "1.0", "actual": "1.0"}, {"index": [0, 1], "used": 0.0, "expected": "1.0", "actual": "1.0"}, {"index": [0, 2], "used": 0.0, "expected": "1.0", "actual": "1.0"}, {"index": [0, 3], "used": 0.0, "expected": "1.0", "actual": "1.0"}, {"index": [1, 0], "used": 0.0, "expected": "1.0", "actual": "1.0"}, {"index": [1, 1], "used": 0.0, "expected": "1.0", "actual": "1.0"}, {"index": [1, 2], "used": 0.0, "expected": "1.0", "actual": "1.0"}, {"index": [1, 3], "used": 0.0, "expected": "1.0", "actual": "1.0"}, {"index": [2, 0], "used": 0.0, "expected": "1.0", "actual": "1.0"}, {"index": [2, 2], "used": 0.0, "expected": "1.0", "actual": "1.0"}, {"index": [2, 3], "used": 0.0, "expected": "1.0", "actual": "1.0"}], "index": [2, 1], "absolute": 0.006, "relative": 0.006, "ulp": 50330.0}]}, {"suite": "adam", "case": "broken", "device": "cpu", "status": "failed", "message": "state[2, 1]: expected 1.0, got 2.0: off by 1 absolute, 1 relative, 8,388,608 ULP (float32, rtol 0, atol 0.01). 1 of 12 elements differs.", "used": 100.0, "paths": 1, "values": [{"path": "state", "status": "failed", "message": "expected 1.0, got 2.0: off by 1 absolute, 1 relative, 8,388,608 ULP (float32, rtol 0, atol 0.01). 1 of 12 elements differs.", "dtype": "float32", "shape": [3, 4], "rtol": 0.0, "atol": 0.01, "used": 100.0, "count": 1, "elements": [{"index": [2, 1], "used": 100.0, "expected": "1.0", "actual": "2.0"}, {"index": [0, 0], "used": 0.0, "expected": "1.0", "actual": "1.0"}, {"index": [0, 1], "used": 0.0, "expected": "1.0", "actual": "1.0"}, {"index": [0, 2], "used": 0.0, "expected": "1.0", "actual": "1.0"}, {"index": [0, 3], "used": 0.0, "expected": "1.0", "actual": "1.0"}, {"index": [1, 0], "used": 0.0, "expected": "1.0", "actual": "1.0"}, {"index": [1, 1], "used": 0.0, "expected": "1.0", "actual": "1.0"}, {"index": [1, 2], "used": 0.0, "expected": "1.0", "actual": "1.0"}, {"index": [1, 3], "used": 0.0, "expected": "1.0", "actual": "1.0"}, {"index": [2, 0], "used": 0.0, "expected": "1.0", "actual": "1.0"}, {"index": [2, 2], "used": 0.0, "expected": "1.0", "actual": "1.0"}, {"index": [2, 3], "used": 0.0, "expected": "1.0", "actual": "1.0"}], "index": [2, 1], "absolute": 1.0, "relative": 1.0, "ulp": 8389000.0}]}]','[]','[]','{}','{}','{}','[]','{}','[]','{}','{}');
INSERT INTO "run" VALUES(5,1,'job:1','2026-12-31 07:55:37.657595',0.116544,NULL,NULL,1,0,'{}','{"Survived": 3, "Killed": 13}','{"job": 1, "devices": ["cpu"]}','[]','[{"rule": "loose-tolerance", "test": "tests/test_a.py::test_one", "message": "rtol=0, atol=0.01 hides 3 mutants. rtol=0, atol=2e-09 kills them all.", "path": "tests/test_a.py", "line": 7, "code": "assert_close(y, want, rtol=0, atol=0.01)", "tolerance": "rtol=0, atol=0.01", "mutants": ["1f79fa37d975", "07201d9a1ca5", "4b4ea702fac9"], "proposal": "rtol=0, atol=2e-09", "kills": ["1f79fa37d975", "07201d9a1ca5", "4b4ea702fac9"], "nextStep": "Use rtol=0, atol=2e-09."}]','{}','["tests/test_a.py::test_one", "tests/test_a.py::test_two[<b>]", "t"]',4,NULL,'[]','',0,NULL,'{}','[]','[]','[]','[]','{}','{"within-tolerance": 3}','{}','[]','{}','[]','{"t": 13}','{"of": ["0.1.0", 1, 1, 4], "counts": {"new": 3, "regressed": 0, "fixed": 0, "removed": 15, "unchanged": 0, "unknown": 0}, "files": [[null, "a.py", [["new", null, "1f79fa37d975"], ["new", null, "07201d9a1ca5"], ["new", null, "4b4ea702fac9"]], 0, 0], ["pkg/more.py", null, [["removed", "22c31eda9a71", null], ["removed", "3312fcfb9fb4", null], ["removed", "69d833bd86d9", null], ["removed", "985b6c3e616d", null], ["removed", "d444e804d05a", null], ["removed", "29c9834594c5", null], ["removed", "936a5e3314a7", null], ["removed", "b0dbfd994bd8", null], ["removed", "57f36b19cc03", null], ["removed", "52291172e49c", null], ["removed", "d98cbef4d43c", null]], 0, 0], ["pkg/core.py", null, [["removed", "e13120f39753", null], ["removed", "92ec315c39d3", null], ["removed", "2fffc1817d1f", null], ["removed", "d7db74b3a4bb", null]], 0, 0], ["pkg/__init__.py", null, [], 0, 0]]}');
CREATE TABLE source (
	hash TEXT NOT NULL, 
	text TEXT NOT NULL, 
	CONSTRAINT pk_source PRIMARY KEY (hash)
);
INSERT INTO "source" VALUES('0bc1b39b362aece26a7e8773c8274ae4a0afd978b0e890cbcbfe864da8c8577a','def scale(x):
    return x * 2.0 + 1e-4


def label(x):
    """Say <b>which</b>."""
    return "é" if x else "b"


def unused(a):
    return -a


def on_gpu(a):
    return a + 1
');
INSERT INTO "source" VALUES('e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855','');
INSERT INTO "source" VALUES('e6d6a087533803ff8b1f0e48a3524144a8d65f22f5758bb2604a1d07aac3bde5','def ramp(count, step=0.5):
    return [step * n for n in range(count)]


def clip(x, limit=2):
    return min(x, limit) if x > 0 else 0
');
INSERT INTO "source" VALUES('efe7c09455da2a81e98bd1d077581ae1b4467988f703a237cdd91ea797eee6a2','def scale(x):
    return x * 2.0 + 1e-4


def label(x):
    """Say <b>which</b>."""
    return "é" if x else "b"


def unused(a):
    return -a * 3


def on_gpu(a):
    return a + 1
');
INSERT INTO "source" VALUES('806425a2c5afdd1fc19adea0a3cf9e5e35388c0250b75f85b3fafd372693d4f8','def f0(a, b):
    return a + b
def f1(a, b):
    return a + b
def f2(a, b):
    return a + b
def f3(a, b):
    return a + b
def f4(a, b):
    return a + b
def f5(a, b):
    return a + b
def f6(a, b):
    return a + b
def f7(a, b):
    return a + b
');
CREATE TABLE survivor_group (
	run_id INTEGER NOT NULL, 
	rank INTEGER NOT NULL, 
	count INTEGER NOT NULL, 
	"key" TEXT NOT NULL, 
	cause TEXT NOT NULL, 
	next_step TEXT NOT NULL, 
	causes JSON NOT NULL, 
	files JSON NOT NULL, 
	CONSTRAINT pk_survivor_group PRIMARY KEY (run_id, rank), 
	CONSTRAINT fk_survivor_group_run_id FOREIGN KEY(run_id) REFERENCES run (id) ON DELETE CASCADE
);
INSERT INTO "survivor_group" VALUES(1,1,5,'36b4a4502f4a343f','no-assertion','Add an assertion to test_more.py::test_label.','{"no-assertion": 5}','{"pkg/more.py": 5}');
INSERT INTO "survivor_group" VALUES(1,2,3,'16287109726c3296','unchecked','Assert on what `clip` in pkg/core.py returns or changes.','{"unchecked": 3}','{"pkg/core.py": 3}');
INSERT INTO "survivor_group" VALUES(1,3,3,'9795d737ca509edf','skipped-tests','Run the skipped tests on a GPU.','{"skipped-tests": 3}','{"pkg/more.py": 3}');
INSERT INTO "survivor_group" VALUES(1,4,2,'d1d16717501edf46','not-covered','Write a test that uses `unused` in pkg/more.py.','{"not-covered": 2}','{"pkg/more.py": 2}');
INSERT INTO "survivor_group" VALUES(1,5,1,'12c5d56e38bbbee6','unchecked','Call `clip` in pkg/core.py with its defaults, and check the result.','{"unchecked": 1}','{"pkg/core.py": 1}');
INSERT INTO "survivor_group" VALUES(1,6,1,'b25477b6311ab90e','within-tolerance','Tighten the tolerance at test_more.py:7 to abs=5e-10.','{"within-tolerance": 1}','{"pkg/more.py": 1}');
INSERT INTO "survivor_group" VALUES(2,1,8,'f4ea535d2a810b9f','no-assertion','Add an assertion to test_core.py::test_clip.','{"no-assertion": 8}','{"pkg/core.py": 8}');
INSERT INTO "survivor_group" VALUES(2,2,5,'36b4a4502f4a343f','no-assertion','Add an assertion to test_more.py::test_label.','{"no-assertion": 5}','{"pkg/more.py": 5}');
INSERT INTO "survivor_group" VALUES(2,3,4,'d1d16717501edf46','not-covered','Write a test that uses `unused` in pkg/more.py.','{"not-covered": 4}','{"pkg/more.py": 4}');
INSERT INTO "survivor_group" VALUES(2,4,3,'9795d737ca509edf','skipped-tests','Run the skipped tests on a GPU.','{"skipped-tests": 3}','{"pkg/more.py": 3}');
INSERT INTO "survivor_group" VALUES(2,5,1,'b25477b6311ab90e','within-tolerance','Tighten the tolerance at test_more.py:7 to abs=5e-10.','{"within-tolerance": 1}','{"pkg/more.py": 1}');
INSERT INTO "survivor_group" VALUES(5,1,3,'40c0daed3eb6b44a','within-tolerance','Tighten the tolerance in `test_one`.','{"within-tolerance": 3}','{"a.py": 3}');
CREATE TABLE task (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	job_id INTEGER NOT NULL, 
	number INTEGER NOT NULL, 
	tries INTEGER NOT NULL, 
	failures INTEGER NOT NULL, 
	furthest INTEGER NOT NULL, 
	size INTEGER NOT NULL, 
	judged INTEGER NOT NULL, 
	lanes INTEGER NOT NULL, 
	expected DOUBLE NOT NULL, 
	step TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	queue TEXT NOT NULL, 
	state TEXT NOT NULL, 
	failed_on TEXT NOT NULL, 
	node TEXT NOT NULL, 
	device TEXT NOT NULL, 
	activity TEXT NOT NULL, 
	not_before DATETIME NOT NULL, 
	mutants JSON NOT NULL, 
	flaky JSON NOT NULL, 
	summary JSON NOT NULL, 
	lease_ends DATETIME, 
	started DATETIME, 
	ended DATETIME, 
	node_id INTEGER, 
	overhead DOUBLE, 
	CONSTRAINT fk_task_job_id FOREIGN KEY(job_id) REFERENCES job (id) ON DELETE CASCADE
);
INSERT INTO "task" VALUES(1,1,0,1,0,0,0,0,1,0.0,'plan','','cpu','done',',','node-1','cpu','','2026-12-31 07:55:37.629456','[]','{}','{}','2026-12-31 08:05:37.657595','2026-12-31 07:55:37.657595','2026-12-31 07:55:37.698019',1,NULL);
INSERT INTO "task" VALUES(2,1,1,1,0,0,16,16,1,3.17737142857142895735e+00,'shard','mutants','cpu','done',',','node-1','cpu','','2026-12-31 07:55:37.694303','[[7, 0], [7, 1], [7, 2], [7, 3], [7, 4], [7, 5], [7, 6], [7, 7], [7, 8], [7, 9], [7, 10], [7, 11], [7, 12], [7, 13], [7, 14], [7, 15]]','{}','{"findings": [], "notes": [], "engine": {}, "golden": [], "optimizers": [], "test_results": [], "tolerances": []}','2026-12-31 08:05:37.707656','2026-12-31 07:55:37.707656','2026-12-31 07:55:37.752635',1,NULL);
INSERT INTO "task" VALUES(3,1,0,1,0,0,0,0,1,0.0,'finish','','cpu','done',',','node-1','cpu','','2026-12-31 07:55:37.755573','[]','{}','{}','2026-12-31 08:05:37.763746','2026-12-31 07:55:37.763746','2026-12-31 07:55:37.774095',1,NULL);
INSERT INTO "task" VALUES(4,2,0,0,0,0,0,0,1,0.0,'plan','','cpu','queued',',','','','','2026-12-31 07:55:37.820261','[]','{}','{}',NULL,NULL,NULL,NULL,NULL);
CREATE TABLE token (
	id INTEGER NOT NULL, 
	project_id INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	hash TEXT NOT NULL, 
	prefix TEXT NOT NULL, 
	upload_only BOOLEAN NOT NULL, 
	created DATETIME NOT NULL, 
	revoked DATETIME, 
	CONSTRAINT pk_token PRIMARY KEY (id), 
	CONSTRAINT fk_token_project_id FOREIGN KEY(project_id) REFERENCES project (id) ON DELETE CASCADE, 
	CONSTRAINT uq_token_hash UNIQUE (hash)
);
INSERT INTO "token" VALUES(1,1,'test','010c3ff02648ae2e94706d43f848371dc4134f8857efdc6954c5988d2995dcaf','mutascope_21f019',0,'2026-12-31 07:55:37.395731',NULL);
CREATE TABLE triage_action (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	project_id INTEGER NOT NULL, 
	count INTEGER NOT NULL, 
	kind TEXT NOT NULL, 
	"by" TEXT NOT NULL, 
	note TEXT NOT NULL, 
	at DATETIME NOT NULL, 
	undoes INTEGER, 
	CONSTRAINT fk_triage_action_project_id FOREIGN KEY(project_id) REFERENCES project (id) ON DELETE CASCADE
);
CREATE INDEX ix_run_project_id_started ON run (project_id, started);
CREATE INDEX ix_file_source_hash ON file (source_hash);
CREATE INDEX ix_picked_up_run_id ON picked_up (run_id);
CREATE INDEX ix_login_attempt_name_hash ON login_attempt (name_hash);
CREATE INDEX ix_login_attempt_address ON login_attempt (address);
CREATE INDEX ix_job_project_id ON job (project_id);
CREATE INDEX ix_job_run_id ON job (run_id);
CREATE INDEX ix_job_state ON job (state);
CREATE INDEX ix_task_job_id ON task (job_id);
CREATE INDEX ix_task_state_queue ON task (state, queue);
CREATE INDEX ix_log_entry_job_id ON log_entry (job_id);
CREATE INDEX ix_golden_point_name_run_id ON golden_point (name, run_id);
CREATE INDEX ix_delivery_project_id ON delivery (project_id);
CREATE INDEX ix_delivery_received ON delivery (received);
CREATE INDEX ix_delivery_state ON delivery (state);
CREATE INDEX ix_pull_request_due ON pull_request (due);
CREATE INDEX ix_push_pull_id ON push (pull_id);
CREATE INDEX ix_push_state ON push (state);
CREATE INDEX ix_push_job_id ON push (job_id);
CREATE INDEX ix_push_base_job_id ON push (base_job_id);
CREATE INDEX ix_push_run_id ON push (run_id);
CREATE INDEX ix_push_base_run_id ON push (base_run_id);
CREATE INDEX ix_triage_action_project_id ON triage_action (project_id);
CREATE INDEX ix_mark_project_id_is_current ON mark (project_id, is_current);
CREATE INDEX ix_mark_action_id ON mark (action_id);
CREATE INDEX ix_mark_anchor ON mark (anchor);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('run',5);
INSERT INTO "sqlite_sequence" VALUES('fix',1);
INSERT INTO "sqlite_sequence" VALUES('node',1);
INSERT INTO "sqlite_sequence" VALUES('job',2);
INSERT INTO "sqlite_sequence" VALUES('task',4);
INSERT INTO "sqlite_sequence" VALUES('pull_request',3);
INSERT INTO "sqlite_sequence" VALUES('push',3);
INSERT INTO "sqlite_sequence" VALUES('delivery',1);
COMMIT;
