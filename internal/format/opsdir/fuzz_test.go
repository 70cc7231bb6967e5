package opsdir

import (
	"slices"
	"testing"

	"github.com/midwatch/midwatch/internal/fleet"
)

// FuzzStatus checks that a repaired file is well formed, and has the keyword that the repair names.
func FuzzStatus(f *testing.F) {
	for _, content := range []string{
		"DONE\n", "done.", "**Status:** complete\r\nall good", "ARCH_DONE but not tested",
		"```json\n{\"status\":\"passed\",\"details\":\"x\\nFAILED\"}\n```",
		`{"status":"blocked_external","category":"a","missing":"b","action":"c"}`,
		"\xff\xfeD\x00O\x00N\x00E\x00", "\x1b[31mFAILED: x", "",
	} {
		f.Add([]byte(content))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		fault := Audit{}.judgeStatus(data, nil)
		if fault.Repair == "" {
			return
		}
		again := readStatus(fault.repaired)
		if again.kind != "" || string(again.Keyword) != fault.Repair || !slices.Contains(fleet.Keywords(), again.Keyword) {
			t.Errorf("%q was repaired to %s as %q, which reads as %+v", data, fault.Repair, fault.repaired, again)
		}
	})
}
