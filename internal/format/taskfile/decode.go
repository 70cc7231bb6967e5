package taskfile

import (
	"bytes"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
)

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// decode returns the file as UTF-8, with a newline for each line's end.
func (f *File) decode(r io.Reader) (string, error) {
	data, err := io.ReadAll(io.LimitReader(r, int64(MaxSize)+1))
	if err != nil {
		return "", fleet.Invalid.Errorf("cannot read the tasks: %w", err)
	}
	if len(data) > int(MaxSize) {
		return "", fleet.Invalid.Errorf("%s is over %s", f.Name, MaxSize).Try("split it")
	}
	if bytes.HasPrefix(data, []byte("PK\x03\x04")) {
		return "", fleet.Invalid.Errorf("%s is a workbook or an archive, not text", f.Name).Try("save the sheet as CSV")
	}
	data = text.DecodeUnmarked(data)
	if singleByte(data) {
		data, _ = charmap.Windows1252.NewDecoder().Bytes(data) // That encoding has a character for every byte.
		f.note("%s is not UTF-8, and was read as Windows-1252", f.Name)
	}
	content := lineEnds.Replace(string(data))
	number := 0
	for line := range strings.Lines(content) {
		number++
		if !utf8.ValidString(line) || strings.ContainsRune(line, 0) {
			return "", f.blame(number, fleet.Invalid.Errorf("this is not UTF-8 text").Try("save the file as UTF-8"))
		}
	}
	return content, nil
}

// singleByte reports whether data goes beyond ASCII, and never as UTF-8 does.
// That is how Excel saves plain CSV; a mixture is a damaged file.
func singleByte(data []byte) bool {
	return !utf8.Valid(data) && !bytes.ContainsFunc(data, func(r rune) bool { return r >= utf8.RuneSelf && r != utf8.RuneError })
}
