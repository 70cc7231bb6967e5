package text

import "testing"

func TestDecode(t *testing.T) {
	for _, tt := range []struct{ name, data, want, wantUnmarked string }{
		{"nothing", "", "", ""},
		{"UTF-8", "aé", "aé", "aé"},
		{"UTF-8 with a mark", "\ufeffaé", "aé", "aé"},
		{"invalid UTF-8 is left for the caller", "a\xe9", "a\xe9", "a\xe9"},
		{"UTF-16LE", "\xff\xfea\x00\xe9\x00", "aé", "aé"},
		{"UTF-16BE", "\xfe\xff\x00a\x00\xe9", "aé", "aé"},
		{"UTF-16 cut within a character", "\xff\xfea\x00b", "a\ufffd", "a\ufffd"},
		{"UTF-16 cut within a surrogate pair", "\xff\xfea\x00\x3d\xd8", "a\ufffd", "a\ufffd"},
		{"UTF-16LE with no mark", "a\x00\xe9\x00", "a\x00\xe9\x00", "aé"},
		{"UTF-16BE with no mark", "\x00a\x00\xe9", "\x00a\x00\xe9", "aé"},
	} {
		if got := string(Decode([]byte(tt.data))); got != tt.want {
			t.Errorf("%s: Decode gave %q, want %q", tt.name, got, tt.want)
		}
		if got := string(DecodeUnmarked([]byte(tt.data))); got != tt.wantUnmarked {
			t.Errorf("%s: DecodeUnmarked gave %q, want %q", tt.name, got, tt.wantUnmarked)
		}
	}
}
