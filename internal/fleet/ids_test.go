package fleet

import (
	"encoding/json"
	"testing"
)

func TestParseTaskID(t *testing.T) {
	for s, want := range map[string]TaskID{
		"1": 1, "12": 12, "9223372036854775807": 1<<63 - 1,
		"": 0, "0": 0, "-1": 0, "1.2": 0, "1 2": 0, "0x1": 0, "9223372036854775808": 0,
	} {
		if got, err := ParseTaskID(s); got != want || Invalid.Of(err) != (want == 0) {
			t.Errorf("ParseTaskID(%q) = %d, %v; want %d", s, got, err, want)
		}
	}
}

func TestParseRunID(t *testing.T) {
	for s, want := range map[string]RunID{
		"12.3": {12, 3}, "1.10": {1, 10},
		"": {}, "12": {}, "12.": {}, ".3": {}, "0.1": {}, "1.0": {}, "1.-1": {}, "1.2.3": {},
	} {
		if got, err := ParseRunID(s); got != want || Invalid.Of(err) != (want == RunID{}) {
			t.Errorf("ParseRunID(%q) = %v, %v; want %v", s, got, err, want)
		}
	}
}

// As numbers, run 1.10 would be run 1.1.
func TestIDsAreStringsInJSON(t *testing.T) {
	type record struct {
		Task TaskID
		Run  RunID
	}
	want := record{12, RunID{1, 10}}
	data, err := json.Marshal(want)
	if err != nil || string(data) != `{"Task":"12","Run":"1.10"}` {
		t.Fatalf("wrote %s, %v", data, err)
	}
	var got record
	if err := json.Unmarshal(data, &got); err != nil || got != want {
		t.Errorf("read %v, %v; want %v", got, err, want)
	}
}
