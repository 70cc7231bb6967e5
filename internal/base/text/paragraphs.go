package text

import (
	"slices"
	"strings"
)

// Paragraphs joins the parts that are not empty, with a blank line between each two.
func Paragraphs(parts ...string) string {
	written := slices.DeleteFunc(slices.Clone(parts), func(part string) bool { return part == "" })
	return strings.Join(written, "\n\n")
}
