package atelier

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

const (
	heartbeatVerb = "heartbeat"
	tickMetaVerb  = "watchdog-tick-meta"
)

// verbFields lists what each verb may set.
var verbFields = map[string][]string{
	heartbeatVerb:         {"last_heartbeat_at", "lease_expires_at"},
	"record-attempt":      {"attempt_count", "last_attempt_ref", "last_finding_fingerprint"},
	"record-requeue-meta": {"stale_requeue_count", "last_requeue_reason"},
	tickMetaVerb:          {"open_alerts", "last_tick_at"},
}

// verb sets a few fields of an item, or of watchdog-jobs.json.
type verb struct {
	Name    string  `json:"verb"`
	Target  string  `json:"target"`
	BasedOn *int64  `json:"based_on_revision"`
	Owner   string  `json:"owner_session_id"` // midwatch's own key
	Fields  *object `json:"fields"`
}

func (v *verb) refuse(reason Reason, format string, args ...any) *Refusal {
	r := reason.refuse(format, args...)
	r.Verb, r.Target = v.Name, v.Target
	return r
}

func parseVerb(data []byte) (*verb, error) {
	v := new(verb)
	if err := decode(data, v); err != nil {
		return nil, v.refuse(InvalidVerbPayload, "cannot read the verb: %v", err)
	}
	allowed, known := verbFields[v.Name]
	if !known {
		verbs := slices.Sorted(maps.Keys(verbFields))
		return nil, v.refuse(UnknownVerb, "%q is not one of the verbs: %s", v.Name, strings.Join(verbs, ", "))
	}
	if v.Fields == nil || len(v.Fields.keys) == 0 {
		return nil, v.refuse(NoFields, "%s needs some of these fields: %s", v.Name, strings.Join(allowed, ", "))
	}
	others := slices.DeleteFunc(slices.Sorted(slices.Values(v.Fields.keys)), func(key string) bool { return slices.Contains(allowed, key) })
	if len(others) > 0 {
		r := v.refuse(FieldNotAllowed, "%s may set only %s", v.Name, strings.Join(allowed, ", "))
		r.Disallowed = others
		return nil, r
	}
	if v.Target == "" && v.Name != tickMetaVerb {
		return nil, v.refuse(MissingTarget, "%s needs an item's id as its target", v.Name)
	}
	return v, v.checkValues()
}

// checkValues reads the fields as the records that they are meant for would.
func (v *verb) checkValues() error {
	var it item
	var jobs watchdogJobs
	if err := unmarshal(compact(v.Fields), &it, &it.origin); err != nil {
		return v.refuse(InvalidVerbPayload, "fields: %v", err)
	}
	if err := jobs.UnmarshalJSON(compact(v.Fields)); err != nil {
		return v.refuse(InvalidVerbPayload, "fields: %v", err)
	}
	if it.Attempts < 0 || it.Interventions < 0 {
		return v.refuse(InvalidVerbPayload, "fields: a count cannot be negative")
	}
	for _, s := range []stamp{it.Heartbeat, it.LeaseEnds, jobs.LastTick} {
		if s != "" && s.time().IsZero() {
			return v.refuse(InvalidVerbPayload, "fields: %.100s is not a time such as 2026-05-08T10:00:00Z", s)
		}
	}
	return nil
}

// expand turns a verb into the transaction that it stands for.
func (f *folder) expand(v *verb) (t transaction, err error) {
	var w write
	if v.Name == tickMetaVerb {
		t.message = fmt.Sprintf("verb:%s target:store", v.Name)
		w, err = f.patchJobs(v)
	} else {
		t.message = fmt.Sprintf("verb:%s target:%s", v.Name, v.Target)
		w, err = f.patchItem(v)
	}
	// The holder's name fences better than a revision, which any other item's heartbeat would make stale.
	fencedByOwner := v.Name == heartbeatVerb && v.Owner != ""
	if v.BasedOn != nil && !fencedByOwner {
		w.expected = v.BasedOn
	}
	t.writes = []write{w}
	return t, err
}

func loadTarget[T any](f *folder, v *verb, n name) (*T, error) {
	store, err := load[T](f, n)
	if store == nil && err == nil {
		return nil, v.refuse(TargetFileMissing, "there is no %s", n).at(n)
	}
	return store, err
}

func (v *verb) patch(o *origin) {
	for _, key := range v.Fields.keys {
		o.source.set(key, v.Fields.values[key])
	}
}

func (f *folder) patchJobs(v *verb) (write, error) {
	jobs, err := loadTarget[watchdogJobs](f, v, jobsFile)
	if err != nil {
		return write{}, err
	}
	v.patch(&jobs.origin)
	return jobs.revise(jobsFile, jobs, f.now), nil
}

func (f *folder) patchItem(v *verb) (write, error) {
	items, err := loadTarget[workItems](f, v, itemsFile)
	if err != nil {
		return write{}, err
	}
	it := items.byID[v.Target]
	if it == nil {
		return write{}, v.refuse(TargetNotFound, "there is no item %q", v.Target)
	}
	if err := v.checkHolder(it); err != nil {
		return write{}, err
	}
	v.patch(&it.origin)
	it.Revision++
	return items.revise(itemsFile, items, f.now), nil
}

// checkHolder keeps an evicted holder from renewing a lease, whether the lease is gone or is a successor's.
func (v *verb) checkHolder(it *item) error {
	if v.Name == heartbeatVerb {
		// A validator or a reviewer may show that it lives, but has no lease.
		signOfLife := (it.Status == validating || it.Status == reviewing) && v.Fields.values["lease_expires_at"] == nil
		if it.Status != implementing && !signOfLife {
			return v.refuse(WrongStatus, "%s is %s, and has no lease", it.ID, it.Status)
		}
		if v.BasedOn == nil && v.Owner == "" {
			return v.refuse(InvalidVerbPayload,
				"a heartbeat needs owner_session_id or based_on_revision, to show that the lease is still its own")
		}
	}
	if v.Owner != "" && v.Owner != string(it.Owner) {
		return v.refuse(OwnerMismatch, "%s is not held by %s", it.ID, v.Owner)
	}
	return nil
}
