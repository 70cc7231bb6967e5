package formula

import (
	"slices"
	"strings"
	"unicode"

	"github.com/midwatch/midwatch/internal/base/text"
)

// A construct is a piece of shell syntax that has been opened, and decides how the text within it is read.
type construct int

const (
	atTopLevel construct = iota
	inSingleQuotes
	inDoubleQuotes
	inBackquotes
	inParentheses // a subshell, or $(
	inArithmetic  // $((, within which << is a shift
	inComment
	inHereDocument
)

// closers holds the character that ends each construct but a here-document.
var closers = [...]byte{
	inSingleQuotes: '\'', inDoubleQuotes: '"', inBackquotes: '`', inParentheses: ')', inArithmetic: ')', inComment: '\n',
}

// quoting follows a script's quotes, command substitutions, comments and here-documents. It is
// given the text between the script's variables piece by piece, and never refuses any: syntax
// errors are for the shell to report.
type quoting struct {
	open       []construct // outermost first
	hereEnd    string      // the delimiter of a here-document that is open, or begins on the next line
	hereQuoted bool
	resumed    bool // the piece being scanned follows a variable, and so begins within a word
}

func (q *quoting) innermost() construct {
	if len(q.open) == 0 {
		return atTopLevel
	}
	return q.open[len(q.open)-1]
}

var hereStart = text.Pattern(`^<<-?\s*(['"\\]?)(\w+)['"]?`)

// scan reads the next piece of the script.
func (q *quoting) scan(piece string) {
	for i := 0; i < len(piece); i++ {
		rest := piece[i:]
		switch within := q.innermost(); {
		case q.closes(within, rest):
			q.open = q.open[:len(q.open)-1]
			if within == inHereDocument {
				q.hereEnd = ""
			}
		case within == inSingleQuotes, within == inComment, within == inHereDocument && q.hereQuoted:
			// Nothing is special here.
		case rest[0] == '\\':
			i++
		case strings.HasPrefix(rest, "$(("):
			q.open = append(q.open, inArithmetic, inParentheses) // One for each closing parenthesis.
			i += 2
		case strings.HasPrefix(rest, "$("):
			q.open = append(q.open, inParentheses)
			i++
		case rest[0] == '`':
			q.open = append(q.open, inBackquotes)
		case within == inDoubleQuotes, within == inHereDocument:
			// Only escapes and substitutions are special here.
		case rest[0] == '"':
			q.open = append(q.open, inDoubleQuotes)
		case rest[0] == '\'':
			q.open = append(q.open, inSingleQuotes)
		case rest[0] == '(':
			q.open = append(q.open, inParentheses)
		case rest[0] == '#' && q.beginsWord(piece[:i]):
			q.open = append(q.open, inComment)
		case hereStart().MatchString(rest) && !slices.Contains(q.open, inArithmetic):
			match := hereStart().FindStringSubmatch(rest)
			q.hereQuoted = match[1] != ""
			q.hereEnd = match[2]
			i += len(match[0]) - 1
		case rest[0] == '\n' && q.hereEnd != "":
			q.open = append(q.open, inHereDocument)
		}
	}
	q.resumed = true
}

// beginsWord reports whether a word begins after the given start of the current piece.
func (q *quoting) beginsWord(before string) bool {
	if before == "" {
		return !q.resumed
	}
	return unicode.IsSpace(rune(before[len(before)-1]))
}

// closes reports whether rest begins with the end of a construct.
func (q *quoting) closes(within construct, rest string) bool {
	switch within {
	case atTopLevel:
		return false
	case inHereDocument:
		nextLine, _, _ := strings.Cut(rest[1:], "\n")
		return rest[0] == '\n' && strings.TrimSpace(nextLine) == q.hereEnd
	}
	return rest[0] == closers[within]
}
