package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/base/units"
	"github.com/midwatch/midwatch/internal/fleet"
)

const maxFileSize = units.MiB

// Document takes in a TOML file, a piece at a time. Walk adds the file and line to its errors.
type Document interface {
	// Table begins a table. If many is set, the header was [[path]], and the table is the next of a list.
	Table(path []string, many bool, at Source) error
	// Set gives the key at a path a value.
	Set(path []string, in Input, at Source) error
}

// LoadUserFile reads the user's file alone. It checks each value, and not whether they fit together.
func LoadUserFile(adapters []Adapter, env proc.Env) (*Config, error) {
	c := Defaults(adapters)
	return c, c.readFile(visibleUserFile(env), User)
}

func (c *Config) readFile(path string, layer Layer) error {
	return walkFile(path, layer, settingsFile{c})
}

// walkFile reads a file into a document. A missing file counts as empty.
func walkFile(path string, layer Layer, doc Document) error {
	data, err := ReadText(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil
	}
	if err != nil {
		return fleet.Invalid.Errorf("cannot read settings: %w", err)
	}
	return Walk(path, data, layer, doc)
}

// settingsFile is the Document of a user's or a project's settings.
type settingsFile struct{ *Config }

func (f settingsFile) Set(path []string, in Input, at Source) (err error) {
	if n := envTable(path); n > 0 && len(path) > n {
		if in, err = VariableInput(path[n:], in); err != nil {
			return err
		}
		path = path[:n]
	}
	return f.set(path, in, at)
}

// envTable returns how much of a path names a table of variables, or 0 if it leads to none.
func envTable(path []string) int {
	switch {
	case len(path) > 1 && path[0] == sectionTask && path[1] == fleet.KeyEnv:
		return 2
	case len(path) > 2 && path[0] == sectionAccounts && path[2] == fleet.KeyEnv:
		return 3
	}
	return 0
}

func (f settingsFile) Table(path []string, many bool, at Source) error {
	name := strings.Join(path, ".")
	if name == sectionTask+"."+fleet.KeyServices {
		return errServiceTable
	}
	if many {
		return fmt.Errorf("[[%s]] has a pair of brackets too many", name)
	}
	if slices.Contains(families, name) || envTable(path) == len(path) {
		return nil
	}
	_, err := f.section(path)
	f.sources[name] = at
	return err
}

// Walk reads a file's content into a document.
func Walk(path string, data []byte, layer Layer, doc Document) (err error) {
	at := func(line int) Source { return Source{layer, fmt.Sprintf("%s:%d", path, line)} }

	// The decoder knows all the rules of TOML, but only the parser below knows
	// which line a key is on.
	if err := toml.Unmarshal(data, new(map[string]any)); err != nil {
		cause := errors.New(strings.TrimPrefix(err.Error(), "toml: "))
		if e, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, column := e.Position()
			cause = nameCharacter(cause, data, line, column)
			remedy := `the file is TOML, in UTF-8: text and durations go in straight quotes, as in idle = "15m"`
			if strings.Contains(cause.Error(), " already ") {
				remedy = "each [table] and each key may stand only once; merge the two"
			}
			return at(line).Blame(fleet.Invalid.Errorf("%w", cause).Try("%s", remedy))
		}
		return Source{layer, path}.Blame(cause)
	}
	r := fileReader{doc: doc, at: at}
	r.parser.Reset(data)
	var table []string
	for r.parser.NextExpression() && err == nil {
		if node := r.parser.Expression(); node.Kind == unstable.KeyValue {
			err = r.keyValue(table, node)
		} else {
			table, err = r.header(node)
		}
	}
	return err
}

var leadByte = text.Pattern(`U\+00[C-F][0-9A-F] '.'`)

// nameCharacter corrects the decoder, which reports only the first byte of a
// character such as a curly quote or a no-break space pasted from a web page.
func nameCharacter(cause error, data []byte, line, column int) error {
	lines := bytes.Split(data, []byte{'\n'})
	if min(line, column) < 1 || line > len(lines) || column > len(lines[line-1]) {
		return cause
	}
	switch r, _ := utf8.DecodeRune(lines[line-1][column-1:]); {
	case r == '\u00a0':
		return errors.New("a no-break space stands where a plain one belongs")
	case !leadByte().MatchString(cause.Error()):
		return cause
	default:
		return fmt.Errorf("unexpected character %#U", r)
	}
}

// ReadText reads a file of settings or a formula, which is UTF-8 unless it has a byte-order mark.
func ReadText(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, int64(maxFileSize)+1)) // A pipe has no size to ask for.
	if err != nil {
		return nil, err
	}
	if len(data) > int(maxFileSize) {
		return nil, fmt.Errorf("%s is over %s", path, maxFileSize)
	}
	data, err = text.DecodeStrictly(data)
	if bad, refused := errors.AsType[*text.NotText](err); refused {
		return nil, fmt.Errorf("%s:%d: %w; save it as UTF-8", path, bad.Line, bad)
	}
	return data, nil
}

// fileReader feeds the expressions of a TOML file to a document.
type fileReader struct {
	doc    Document
	parser unstable.Parser
	at     func(line int) Source
}

func (r *fileReader) key(table []string, node *unstable.Node) (path []string, from Source) {
	path = slices.Clone(table)
	for parts := node.Key(); parts.Next(); {
		path = append(path, string(parts.Node().Data))
		from = r.at(r.parser.Shape(parts.Node().Raw).Start.Line)
	}
	return path, from
}

func (r *fileReader) header(node *unstable.Node) ([]string, error) {
	path, from := r.key(nil, node)
	return path, from.Blame(r.doc.Table(path, node.Kind == unstable.ArrayTable, from))
}

func (r *fileReader) keyValue(table []string, node *unstable.Node) error {
	path, from := r.key(table, node)
	value := node.Value()
	if value.Kind == unstable.InlineTable {
		for inner := value.Children(); inner.Next(); {
			if err := r.keyValue(path, inner.Node()); err != nil {
				return err
			}
		}
		return nil
	}
	in := Input{List: value.Kind == unstable.Array}
	add := func(n *unstable.Node) {
		word := string(n.Data)
		if n.Kind != unstable.String {
			in.Bare = true
			word = strings.TrimPrefix(strings.ReplaceAll(word, "_", ""), "+")
		}
		in.Words = append(in.Words, word)
	}
	if in.List {
		for items := value.Children(); items.Next(); {
			if items.Node().Kind == unstable.InlineTable && path[len(path)-1] == fleet.KeyServices {
				return from.Blame(errServiceTable)
			}
			add(items.Node())
		}
	} else {
		add(value)
	}
	return from.Blame(r.doc.Set(path, in, from))
}

// parseList reads a variable's value as a TOML list, if it is one. A shell
// command such as `[ -f x ]` is not.
func parseList(s string) ([]string, bool) {
	var doc struct{ V []string }
	ok := strings.HasPrefix(s, "[") && toml.Unmarshal([]byte("V = "+s), &doc) == nil
	return doc.V, ok
}

// Literal writes a value as it would stand in a file.
func Literal(v Value) string {
	switch value := v.Get().(type) {
	case string:
		return fmt.Sprintf("%q", value)
	case []string:
		return ListLiteral(value)
	default:
		return fmt.Sprint(value)
	}
}

// ListLiteral writes a list as it would stand in a file.
func ListLiteral(words []string) string {
	quoted := make([]string, len(words))
	for i, w := range words {
		quoted[i] = fmt.Sprintf("%q", w)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}
