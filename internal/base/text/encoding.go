package text

import (
	"bytes"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// NewReader turns bytes into text: UTF-16 that starts with a byte-order mark becomes UTF-8, and the mark of
// either encoding is dropped. Other bytes pass unchanged, so that a caller can refuse invalid UTF-8 by line.
func NewReader(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// Decode is NewReader for bytes that have been read already.
func Decode(data []byte) []byte {
	decoded, _ := io.ReadAll(NewReader(bytes.NewReader(data))) // Broken UTF-16 becomes U+FFFD, so nothing fails.
	return decoded
}

// DecodeUnmarked is Decode that also takes UTF-16 with no byte-order mark, which it knows by the zero byte in
// a first character that is ASCII. That is a guess, and is only for the files whose documentation promises it.
func DecodeUnmarked(data []byte) []byte {
	var mark []byte
	switch bytes.IndexByte(data, 0) {
	case 0:
		mark = []byte{0xFE, 0xFF}
	case 1:
		mark = []byte{0xFF, 0xFE}
	default:
		return Decode(data)
	}
	return Decode(append(mark, data...))
}
