package fleet

import (
	"encoding/json"
	"testing"
)

func TestAStoredTaskWithOneFallbackOpens(t *testing.T) {
	for _, stored := range []string{
		`{"agent":{"name":"claude","fallback":"codex"},"fallback":{"name":"codex"}}`,
		`{"agent":{"name":"claude","fallback":["codex"]},"fallback":[{"name":"codex"}]}`,
	} {
		var s Spec
		if err := json.Unmarshal([]byte(stored), &s); err != nil || len(s.Fallbacks) != 1 || s.Fallbacks[0].Name != "codex" {
			t.Errorf("%s gives %+v, %v", stored, s.Fallbacks, err)
		}
		if names := s.Agent.Fallbacks; len(names) != 1 || names[0] != "codex" {
			t.Errorf("%s leaves a child the fallbacks %q", stored, names)
		}
	}
}
