package opsdir

import (
	"bytes"
	"cmp"
	"encoding/json"
	"path"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
)

const (
	reviewDir    = "reviews"
	reviewSuffix = "-report.json"
	reviewMark   = `"midwatch": {`
)

// PutReviews writes each review to its reporter's file. It goes on after a failure, and returns the first.
func (f *Folder) PutReviews(reviews []fleet.Report) (failure error) {
	for _, r := range reviews {
		content, err := reviewFile(r)
		if err == nil {
			err = f.put(path.Join(reviewDir, r.Service, r.Agent+reviewSuffix), reviewMark, content)
		}
		failure = cmp.Or(failure, err)
	}
	return failure
}

// reviewFile returns the review as it was written, since scripts read fields that midwatch does not know.
// It adds "verdict" and "findings" if the review lacks them, and midwatch's own reading under "midwatch".
func reviewFile(r fleet.Report) ([]byte, error) {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(r.Document, &fields); err != nil {
		return nil, err
	}
	verdict := json.RawMessage(`"fail"`)
	if r.Review.Passed {
		verdict = json.RawMessage(`"pass"`)
	}
	findings, err := json.Marshal(append([]string{}, r.Review.Findings...))
	if err != nil {
		return nil, err
	}
	for name, value := range map[string]json.RawMessage{"verdict": verdict, "findings": findings} {
		if given := string(fields[name]); given == "" || given == "null" || given == `""` {
			fields[name] = value
		}
	}
	fields["midwatch"], err = json.Marshal(struct {
		Passed bool `json:"passed"`
		fleet.Reporter
		Run fleet.RunID `json:"run,omitzero"`
		At  time.Time   `json:"at"`
	}{r.Review.Passed, r.Reporter, r.Run, r.At})
	if err != nil {
		return nil, err
	}
	var file bytes.Buffer
	encoder := json.NewEncoder(&file)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err = encoder.Encode(fields)
	return file.Bytes(), err
}
