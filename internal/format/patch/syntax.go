package patch

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/alecthomas/chroma/v3"
	"github.com/alecthomas/chroma/v3/lexers"
	"github.com/bluekeyes/go-gitdiff/gitdiff"
)

// Class is the kind of a span. Plain text has none.
type Class string

// The classes.
const (
	Keyword Class = "keyword"
	Type    Class = "type"
	Name    Class = "name" // of a function, a tag or a key
	String  Class = "string"
	Number  Class = "number"
	Comment Class = "comment"
	Mark    Class = "mark" // stands for what would be invisible
)

// A lexer backtracks, so odd text can keep it busy.
// What is beyond these limits goes without colours, as does a line that is no UTF-8.
const (
	paintPatience = 300 * time.Millisecond // for each file
	longestPaint  = 2000                   // bytes in a line
)

// lexersByGlob spares each file a match against every pattern of every lexer, which takes milliseconds.
var lexersByGlob = sync.OnceValue(func() map[string]chroma.Lexer {
	priority := func(l chroma.Lexer) float32 { return cmp.Or(l.Config().Priority, 1) }
	index := map[string]chroma.Lexer{}
	for _, lexer := range lexers.GlobalLexerRegistry.Lexers {
		for _, glob := range lexer.Config().Filenames {
			if other := index[glob]; other == nil || priority(lexer) > priority(other) {
				index[glob] = lexer
			}
		}
	}
	delete(index, "*.mod") // It would be go.mod, and not AMPL.
	return index
})

// painter colours the hunks of one file.
type painter struct {
	lexer chroma.Lexer // nil for plain text
	until time.Time
}

func (f File) painter() painter {
	if f.link || f.Fold == Binary {
		return painter{}
	}
	index := lexersByGlob()
	return painter{cmp.Or(index[path.Base(f.Path)], index["*"+strings.ToLower(path.Ext(f.Path))]), time.Now().Add(paintPatience)}
}

// hunk colours the old text and the new apart, since together they are no program.
func (p painter) hunk(drafts []draft) {
	if p.lexer == nil {
		return
	}
	if slices.ContainsFunc(drafts, func(d draft) bool { return d.op == gitdiff.OpDelete }) {
		p.side(drafts, gitdiff.OpAdd)
	}
	p.side(drafts, gitdiff.OpDelete)
}

func (p painter) side(drafts []draft, without gitdiff.LineOp) {
	var lines []*draft
	var source strings.Builder
	for i := range drafts {
		if d := &drafts[i]; d.op != without && len(d.text) <= longestPaint && utf8.ValidString(d.text) {
			lines = append(lines, d)
			source.WriteString(d.text)
			source.WriteByte('\n')
		}
	}
	classes := p.classify(source.String())
	for _, d := range lines {
		if len(classes) <= len(d.text) {
			return
		}
		d.classes, classes = classes[:len(d.text)], classes[len(d.text)+1:]
	}
}

// classify returns a class for each byte of source, for as far as it gets.
func (p painter) classify(source string) (classes []Class) {
	defer func() { _ = recover() }() // A lexer reports its failures by panicking. The rest is then plain.
	if time.Now().After(p.until) {
		return nil
	}
	tokens, err := p.lexer.Tokenise(&chroma.TokeniseOptions{State: "root"}, source)
	if err != nil {
		return nil
	}
	for token := range tokens {
		class := classOf(token.Type)
		for range len(token.Value) {
			classes = append(classes, class)
		}
		if time.Now().After(p.until) {
			break
		}
	}
	return classes
}

func classOf(t chroma.TokenType) Class {
	switch t {
	case chroma.KeywordType, chroma.NameClass, chroma.NameException:
		return Type
	case chroma.KeywordConstant, chroma.NameConstant:
		return Number
	case chroma.CommentPreproc, chroma.OperatorWord, chroma.GenericHeading, chroma.GenericSubheading:
		return Keyword
	case chroma.NameFunction, chroma.NameBuiltin, chroma.NameTag, chroma.NameAttribute, chroma.NameDecorator:
		return Name
	}
	switch {
	case t.InCategory(chroma.Keyword):
		return Keyword
	case t.InCategory(chroma.Comment):
		return Comment
	case t.InSubCategory(chroma.LiteralString):
		return String
	case t.InSubCategory(chroma.LiteralNumber):
		return Number
	}
	return ""
}
