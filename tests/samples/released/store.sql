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
INSERT INTO "alembic_version" VALUES('008');
CREATE TABLE anchored (
	digest TEXT NOT NULL, 
	anchors JSON NOT NULL, 
	groups JSON NOT NULL, 
	CONSTRAINT pk_anchored PRIMARY KEY (digest)
);
INSERT INTO "anchored" VALUES('41c203c5ac89a1c37d39a97112c8e316','{"e13120f39753": "cd8b75e4f5d3ceab.688f5042a8f76484", "92ec315c39d3": "cd8b75e4f5d3ceab.3e0d59d0b0a85768", "2fffc1817d1f": "cd8b75e4f5d3ceab.6144b23318201ecf", "d7db74b3a4bb": "cd8b75e4f5d3ceab.ec7ba95fa069e993"}','{"e13120f39753": "12c5d56e38bbbee6", "92ec315c39d3": "16287109726c3296", "2fffc1817d1f": "16287109726c3296", "d7db74b3a4bb": "16287109726c3296"}');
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
INSERT INTO "mark" VALUES(1,1,1,5,'pkg/core.py','cd8b75e4f5d3ceab.688f5042a8f76484','accepted','Any limit will do','a token','2026-12-30T12:10:02Z','e13120f39753','clip','default-argument','2','3',NULL,1,0);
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
If the new value is right, run pytest --golden-update, or mutascope golden --update.','ramp','',0,'[0]','[0]',1,84.8,0,'{}',NULL,'{"killed_how": "assertion"}',NULL,NULL);
INSERT INTO "mutant" VALUES(2,1,'67534c7b2044','return-value',2,12,2,44,'None','Killed','AssertionError: short: expected a float list of shape [3], got None.
long: expected a float64 array of shape [300], got None.
If the new value is right, run pytest --golden-update, or mutascope golden --update.','ramp','',0,'[0]','[0]',1,83.3,0,'{}',NULL,'{"killed_how": "assertion"}',NULL,NULL);
INSERT INTO "mutant" VALUES(2,2,'d790ad9f85cd','arithmetic',2,18,2,19,'/','Killed','ZeroDivisionError: float division by zero','ramp','',0,'[0]','[0]',1,63.3,0,'{}',NULL,'{"killed_how": "crash"}',NULL,NULL);
INSERT INTO "mutant" VALUES(2,3,'e13120f39753','default-argument',5,19,5,20,'3','Survived','','clip','',0,'[1]','[]',1,20.9,0,'{}',NULL,'{"cause": "unchecked", "evidence": {"summary": "1 test runs this code, and no assertion saw a difference.", "tests": [{"test": "test_core.py::test_clip"}]}, "next_step": "Call `clip` in pkg/core.py with its defaults, and check the result."}','unchecked','12c5d56e38bbbee6');
INSERT INTO "mutant" VALUES(2,4,'a98b8892af27','return-value',6,12,6,41,'None','Killed','AssertionError: assert None == 1
 +  where None = <function clip at 0x7ffa6505a200>(1)
 +    where <function clip at 0x7ffa6505a200> = core.clip','clip','',0,'[1]','[1]',1,67.2,0,'{}',NULL,'{"killed_how": "assertion"}',NULL,NULL);
INSERT INTO "mutant" VALUES(2,5,'92ec315c39d3','condition',6,29,6,34,'True','Survived','','clip','',0,'[1]','[]',1,11.8,0,'{}',NULL,'{"cause": "unchecked", "evidence": {"summary": "1 test runs this code, and no assertion saw a difference.", "tests": [{"test": "test_core.py::test_clip"}]}, "next_step": "Assert on what `clip` in pkg/core.py returns or changes."}','unchecked','16287109726c3296');
INSERT INTO "mutant" VALUES(2,6,'8b061386febd','condition',6,29,6,34,'False','Killed','AssertionError: assert 0 == 1
 +  where 0 = <function clip at 0x7ffa6505a160>(1)
 +    where <function clip at 0x7ffa6505a160> = core.clip','clip','',0,'[1]','[1]',1,43.3,0,'{}',NULL,'{"killed_how": "assertion"}',NULL,NULL);
INSERT INTO "mutant" VALUES(2,7,'2fffc1817d1f','comparison',6,31,6,32,'>=','Survived','','clip','',0,'[1]','[]',1,28.0,0,'{}',NULL,'{"cause": "unchecked", "evidence": {"summary": "1 test runs this code, and no assertion saw a difference.", "tests": [{"test": "test_core.py::test_clip"}]}, "next_step": "Assert on what `clip` in pkg/core.py returns or changes."}','unchecked','16287109726c3296');
INSERT INTO "mutant" VALUES(2,8,'3576e284467f','comparison',6,31,6,32,'<=','Killed','AssertionError: assert 0 == 1
 +  where 0 = <function clip at 0x7ffa6505a160>(1)
 +    where <function clip at 0x7ffa6505a160> = core.clip','clip','',0,'[1]','[1]',1,40.1,0,'{}',NULL,'{"killed_how": "assertion"}',NULL,NULL);
INSERT INTO "mutant" VALUES(2,9,'1b9e135f3413','number',6,33,6,34,'1','Killed','AssertionError: assert 0 == 1
 +  where 0 = <function clip at 0x7ffa6505a200>(1)
 +    where <function clip at 0x7ffa6505a200> = core.clip','clip','',0,'[1]','[1]',1,21.9,0,'{}',NULL,'{"killed_how": "assertion"}',NULL,NULL);
INSERT INTO "mutant" VALUES(2,10,'d7db74b3a4bb','number',6,40,6,41,'1','Survived','','clip','',0,'[1]','[]',1,27.9,0,'{}',NULL,'{"cause": "unchecked", "evidence": {"summary": "1 test runs this code, and no assertion saw a difference.", "tests": [{"test": "test_core.py::test_clip"}]}, "next_step": "Assert on what `clip` in pkg/core.py returns or changes."}','unchecked','16287109726c3296');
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
CREATE TABLE picked_up (
	project TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	run_id INTEGER, 
	CONSTRAINT pk_picked_up PRIMARY KEY (project, digest), 
	CONSTRAINT fk_picked_up_run_id FOREIGN KEY(run_id) REFERENCES run (id) ON DELETE SET NULL
);
CREATE TABLE project (
	id INTEGER NOT NULL, 
	name TEXT NOT NULL, public BOOLEAN DEFAULT 0 NOT NULL, repo TEXT, default_branch TEXT, gpu TEXT, repo_token TEXT, deploy_key TEXT, time_limit DOUBLE, forge TEXT, forge_repo TEXT, forge_token TEXT, gates TEXT DEFAULT '' NOT NULL, pull_jobs BOOLEAN DEFAULT 1 NOT NULL, pull_fix BOOLEAN DEFAULT 0 NOT NULL, 
	CONSTRAINT pk_project PRIMARY KEY (id), 
	CONSTRAINT uq_project_name UNIQUE (name)
);
INSERT INTO "project" VALUES(1,'demo',0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'',1,0);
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
INSERT INTO "run" VALUES(1,1,'a986ec3e9243d8274d59b5abad8b2df977bd28f8f37b060460eec6748c0b4d13','2026-12-30 12:09:41.350039',4.459,NULL,NULL,1,0,'{}','{"Killed": 7, "Survived": 4}','{"mode": "warm", "jobs": 2, "time": {"startUp": 2.3699, "baseline": 1.4242, "setUp": 0.1776, "tests": 0.104, "diagnosis": 0.0517, "busy": 0.917, "bodyMutant": 0.0289}, "operators": ["default-argument", "module-constant", "class-constant", "index", "slice", "number", "string", "arithmetic", "augmented-assignment", "comparison", "boolean", "condition", "return-value", "loop-control", "drop-call", "remove-decorator", "drop-copy", "make-in-place", "invert-scale", "drop-scale", "drop-attention-scale", "swap-decay", "bias-correction", "change-axis", "drop-keepdim", "window-boundary", "drop-last", "drop-epsilon", "move-epsilon", "drop-detach", "insert-detach", "drop-keyword", "skip-layer", "transpose-axes", "drop-zero-grad", "clip-before-unscale", "swap-steps", "drop-all-reduce", "drop-set-epoch", "drop-upcast", "flip-unbiased", "swap-gelu", "loss-normalisation", "add-softmax", "drop-mask", "drop-training-guard", "drop-eval", "drop-no-grad", "drop-generator", "reuse-key", "swap-repeat", "shift-labels", "swap-tensors", "misplace-int", "skip-state-update"], "python": "python", "pythonVersion": "3.11.7", "pytestVersion": "9.2.0", "pytestArgs": [], "noIgnore": [], "seeds": [0]}','[]','[]','{}','["test_core.py::test_ramp", "test_core.py::test_clip"]',1,NULL,'[]','',0,NULL,'{}','["test_core.py"]','[{"suite": "test_core.py", "case": "test_ramp", "device": "cpu", "test": "test_core.py::test_ramp", "status": "passed", "used": 0.0, "paths": 2, "values": [{"path": "short", "status": "passed", "dtype": "float64", "shape": [3], "rtol": 1e-07, "atol": 1e-07, "used": 0.0, "count": 0, "elements": [{"index": [0], "used": 0.0, "expected": "0.0", "actual": "0.0"}, {"index": [1], "used": 0.0, "expected": "0.5", "actual": "0.5"}, {"index": [2], "used": 0.0, "expected": "1.0", "actual": "1.0"}], "index": [0], "absolute": 0.0, "relative": 0.0, "ulp": 0.0}, {"path": "long", "status": "passed", "dtype": "float64", "shape": [300], "rtol": 1e-07, "atol": 1e-07, "used": 0.0, "count": 0}], "file": "__goldens__/test_core/test_ramp.json"}]','[]','[["test_core.py::test_ramp", "passed", 0.0158, ""], ["test_core.py::test_clip", "passed", 0.0017, ""]]','{}','{"unchecked": 4}','{"assertion": 6, "crash": 1}','[]','{}','[{"test": "test_core.py::test_ramp", "path": "test_core.py", "line": 6, "code": "def test_ramp(golden):", "tolerance": "rtol=1e-07, atol=1e-07", "used": 0.0, "needed": "rtol=5e-11, atol=5e-11", "seeds": 1}]','{"test_core.py::test_ramp": 3, "test_core.py::test_clip": 4}','{}');
CREATE TABLE source (
	hash TEXT NOT NULL, 
	text TEXT NOT NULL, 
	CONSTRAINT pk_source PRIMARY KEY (hash)
);
INSERT INTO "source" VALUES('e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855','');
INSERT INTO "source" VALUES('e6d6a087533803ff8b1f0e48a3524144a8d65f22f5758bb2604a1d07aac3bde5','def ramp(count, step=0.5):
    return [step * n for n in range(count)]


def clip(x, limit=2):
    return min(x, limit) if x > 0 else 0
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
INSERT INTO "survivor_group" VALUES(1,1,3,'16287109726c3296','unchecked','Assert on what `clip` in pkg/core.py returns or changes.','{"unchecked": 3}','{"pkg/core.py": 3}');
INSERT INTO "survivor_group" VALUES(1,2,1,'12c5d56e38bbbee6','unchecked','Call `clip` in pkg/core.py with its defaults, and check the result.','{"unchecked": 1}','{"pkg/core.py": 1}');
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
INSERT INTO "token" VALUES(1,1,'test','4ba1f6430c7b86ae7fb6aa701d435d1c8abfbb4e8f6692b8ddbef3fa35d97377','mutascope_4cf69a',0,'2026-12-30 12:10:00.912981',NULL);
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
INSERT INTO "triage_action" VALUES(1,1,1,'accepted','a token','Any limit will do','2026-12-30 12:10:02.301703',NULL);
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
INSERT INTO "sqlite_sequence" VALUES('run',1);
INSERT INTO "sqlite_sequence" VALUES('triage_action',1);
COMMIT;
