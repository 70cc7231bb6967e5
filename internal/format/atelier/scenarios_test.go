package atelier

import (
	"os"
	"testing"
	"time"
)

func TestADeadExecutor(t *testing.T) {
	t.Parallel()
	w := newWorld(t, tree{itemsFile: itemsOf(
		`{"id":"A","status":"implementing","revision":2,"owner_session_id":"exec-A-01",`+
			`"first_claimed_at":@-2h,"last_heartbeat_at":@-91m,"lease_expires_at":@-1m}`,
		`{"id":"B","status":"ready"}`)})
	report := w.tick()
	w.has(itemsFile, "items.0", `{"id":"A","status":"ready","revision":3,"owner_session_id":null,"first_claimed_at":@-2h,`+
		`"last_heartbeat_at":null,"lease_expires_at":null,"stale_requeue_count":1,"last_requeue_reason":"watchdog: lease expired"}`)
	const reason = "lease expired: it ended at 2026-05-08T11:59:00Z"
	for key, want := range map[string]string{
		"accepted": "true", "changed": "true", "request_id": "null", "committed_revision": "2", "tick_at": "@+0s", "escalations": "[]",
		"artifacts":      `[".agent-atelier/work-items.json",".agent-atelier/watchdog-jobs.json"]`,
		"recovered":      `[{"work_item_id":"A","action":"requeued","reason":"` + reason + `","stale_requeue_count":1}]`,
		"alerts_created": `[{"id":"WDA-001","type":"stale_lease","work_item_id":"A"}]`,
		"actions": `[{"type":"stale_lease_requeued","work_item_id":"A",` +
			`"previous_status":"implementing","new_status":"ready","lease_expired_at":@-1m}]`,
		"alerts": `[{"id":"WDA-001","created_at":@+0s,"type":"stale_lease","work_item_id":"A",` +
			`"message":"Task A was requeued: ` + reason + `.","action_taken":"requeued"}]`,
		"auto_transitioned": `["A"]`, "healthy": `["B"]`,
	} {
		equal(t, key, dig(compact(report), key), dated(want))
	}
	w.has(jobsFile, "last_tick_at", "@+0s")
	w.refusesCommit(WrongStatus, heartbeatOf(`"owner_session_id":"exec-A-01",`))

	w.commit(txOf(writeOf(itemsFile, "2", itemsOf(heldA))))
	equal(t, "closed by the next claim", w.tick().Closed, ids{"WDA-001"})
}

func TestAHungValidator(t *testing.T) {
	t.Parallel()
	const promotion = `{"candidate_branch":"b-CS-1","candidate_commit":"c-CS-1","status":"validating"}`
	w := newWorld(t, tree{
		itemsFile: itemsOf(`{"id":"A","status":"candidate_validating","promotion":`+promotion+`}`, queuedB, queuedC),
		loopFile:  loopOf(setOf("CS-1", `"A"`, "@-31m"), setOf("CS-2", `"B"`, "null"), setOf("CS-3", `"C"`, "null")),
	})
	report := w.tick()
	equal(t, "statuses", w.statuses(), ids{"ready", "candidate_validating", "candidate_queued"})
	w.has(itemsFile, "items.0.promotion", `{"candidate_branch":null,"candidate_commit":null,"status":"not_ready"}`)
	w.has(itemsFile, "items.0.demoted_candidates",
		`[{"candidate_set_id":"CS-1","branch":"b-CS-1","commit":"c-CS-1","demoted_at":@+0s,"reason":"candidate timeout"}]`)
	w.has(itemsFile, "items.0.stale_requeue_count", "1")
	w.has(itemsFile, "items.1.promotion.status", `"validating"`)
	w.has(loopFile, "active_candidate_set", setOf("CS-2", `"B"`, "@+0s"))
	w.has(loopFile, "candidate_queue", "["+setOf("CS-3", `"C"`, "null")+"]")
	demoted := Action{Type: "stale_candidate_demoted", Set: "CS-1", Items: ids{"A"}, Branch: "b-CS-1", Commit: "c-CS-1"}
	equal(t, "the action", report.Actions[0], demoted)
	contains(t, report.Alerts[0].Message, "commit c-CS-1 of b-CS-1")
}

func TestCompletionWithoutEvidence(t *testing.T) {
	t.Parallel()
	given := tree{
		itemsFile: itemsOf(reviewingA), loopFile: loopOf(setOf("CS-1", `"A"`, "@-1h")), "../report.md": "ok",
		"validation/R1/manifest.json": runOf(failed, "@-50m"), "validation/R2/manifest.json": runOf(passed, "@-40m"),
	}
	w := newWorld(t, given)
	w.refusesCommit(FieldNotAllowed, `{"verb":"record-attempt","target":"A","fields":{"status":"done"}}`)
	w.tick()
	equal(t, "a review that nobody finished", w.statuses(), ids{"ready"})
	w.has(loopFile, "active_candidate_set", "null")

	const manifest = `{"validation_manifest":".agent-atelier/validation/`
	for completion, unproven := range map[string]ids{
		"null": {"A"},
		manifest + `R1/manifest.json","evidence_refs":["report.md"],"verify_checks":["test"]}`: {"A"},
		manifest + `R2/manifest.json","evidence_refs":["absent.md"],"verify_checks":["test"]}`: {"A"},
		manifest + `R2/manifest.json","evidence_refs":["report.md"],"verify_checks":[]}`:       {"A"},
		manifest + `R2/manifest.json","evidence_refs":["report.md"],"verify_checks":["test"]}`: nil,
	} {
		finished := itemsOf(`{"id":"A","status":"done","completion":` + completion + `}`)
		result := newWorld(t, given).commit(txOf(writeOf(itemsFile, "1", finished)))
		equal(t, "unproven with "+completion, result.Unproven, unproven)
	}
}

func TestARepeatedFingerprint(t *testing.T) {
	t.Parallel()
	w := newWorld(t, tree{
		itemsFile:                       itemsOf(`{"id":"WI-1","status":"ready"}`),
		"attempts/ATT-WI-1-01.json":     `{"work_item_id":"WI-1","fingerprint":"TEST/login"}`,
		"attempts/WI-1/attempt-01.json": `{"attempt":1,"finding_fingerprint":"TEST/login"}`, // the same attempt
		"attempts/WI-1/attempt-02.json": `{"finding_fingerprint":"TEST/other"}`,
		"attempts/WI-1/attempt-03.json": `{"finding_fingerprint":"TEST/login"}`,
	})
	equal(t, "escalations after two", w.tick().Escalations, nil)
	w.put(tree{"attempts/ATT-WI-1-04.json": `{"work_item_id":"WI-1","finding_fingerprint":"TEST/login"}`})
	escalation := Escalation{"WI-1", "Task WI-1 has failed 3 times with the same finding: TEST/login."}
	equal(t, "escalations after three", w.tick().Escalations, []Escalation{escalation})
	w.has(jobsFile, "open_alerts.0.action_taken", `"escalated"`)

	w.put(tree{"attempts/ATT-WI-1-04.json": "{"})
	equal(t, "closed while an attempt is unreadable", w.tick().Closed, nil)
	w.put(tree{itemsFile: itemsOf(`{"id":"WI-1","status":"done"}`)})
	equal(t, "closed once it is done", w.tick().Closed, ids{"WDA-001"})
}

func TestAGateSurvivesARestart(t *testing.T) {
	t.Parallel()
	w := newWorld(t, tree{
		itemsFile: itemsOf(blockedA), gate1: `{"created_at":@-1h,"state":"open"}`, loopFile: `{"revision":1,"open_gates":["HDR-1"]}`,
	})
	before := w.files()
	w.now = noon.Add(30 * 24 * time.Hour)
	equal(t, "alerts", named(w.tick().Alerts), ids{"long_open_gate HDR-1"})
	for _, n := range []name{gate1, itemsFile, loopFile} {
		equal(t, string(n), w.files()[n], before[n])
	}
}

func TestAStaleRevision(t *testing.T) {
	t.Parallel()
	w := newWorld(t, tree{itemsFile: itemsOf(expiredA)})
	w.tick()
	r := w.refusesCommit(StaleRevision, txOf(writeOf(itemsFile, "1", itemsOf(heldA))))
	equal(t, "the refusal", string(compact(r)), `{"reason":"stale_revision",`+
		`"message":".agent-atelier/work-items.json is at revision 2, not 1; read it again",`+
		`"path":".agent-atelier/work-items.json","expected":1,"actual":2}`)
	w.commit(txOf(writeOf(itemsFile, "2", itemsOf(heldA))))
}

func TestResumingFromDiskAlone(t *testing.T) {
	t.Parallel()
	w := newWorld(t, tree{itemsFile: itemsOf(heldA, `{"id":"B","status":"reviewing"}`), gate1: `{"created_at":@-25h}`})
	w.tick()
	moved := newWorld(t, nil)
	w.check(os.RemoveAll(moved.path("")))
	w.check(os.CopyFS(moved.path(""), os.DirFS(w.path(""))))
	moved.now = noon.Add(time.Hour)
	equal(t, "news, with the gate's alert remembered", named(moved.tick().Alerts), ids{"stale_lease A", "stale_review B"})
}

func TestARateLimitStall(t *testing.T) {
	t.Parallel()
	const silentA = `{"id":"A","status":"implementing","attempt_count":1,"last_heartbeat_at":@+0s,"lease_expires_at":@+90m}`
	w := newWorld(t, tree{itemsFile: itemsOf(silentA)})
	w.now = noon.Add(89 * time.Minute)
	equal(t, "a change while it is silent within its lease", w.tick().Changed, false)
	w.now = noon.Add(5 * time.Hour)
	report := w.tick()
	equal(t, "requeued", report.Moved, ids{"A"})
	equal(t, "escalations", report.Escalations, nil)
	w.has(itemsFile, "items.0.attempt_count", "1")
}

func TestAnUnreachableOwnerIsRequeuedBeforeExpiry(t *testing.T) {
	t.Parallel()
	w := newWorld(t, tree{itemsFile: itemsOf(heldA)})
	equal(t, "a change by a tick, which cannot know", w.tick().Changed, false)
	w.commit(txOf(writeOf(itemsFile, "1", `{"revision":2,"items":[{"id":"A","status":"ready"}]}`)))
	w.refusesCommit(WrongStatus, heartbeatOf(`"owner_session_id":"exec-A-01",`))

	w.commit(txOf(writeOf(itemsFile, "2", `{"revision":3,"items":[{"id":"A","status":"implementing","owner_session_id":"exec-A-02"}]}`)))
	w.refusesCommit(OwnerMismatch, heartbeatOf(`"owner_session_id":"exec-A-01",`))
	w.refusesCommit(StaleRevision, heartbeatOf(`"based_on_revision":1,`))
	w.commit(heartbeatOf(`"owner_session_id":"exec-A-02",`))
}
