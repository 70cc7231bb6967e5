package main

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"
)

// shape runs the tool on a module with the given files, and returns its exit status and all that it printed.
func shape(files map[string]string, patterns ...string) (int, string) {
	root := fstest.MapFS{"go.mod": {Data: []byte("module example.com/m\n")}}
	for name, content := range files {
		root[name] = &fstest.MapFile{Data: []byte(content)}
	}
	var output strings.Builder
	status := run(root, patterns, &output, &output)
	return status, output.String()
}

// expectFinding checks that the output is one finding that starts with want, or nothing if want is empty.
func expectFinding(t *testing.T, status int, output, want string) {
	t.Helper()
	if want == "" {
		if status != 0 || output != "" {
			t.Errorf("exit %d with %q, want no finding", status, output)
		}
		return
	}
	if status != 1 || !strings.HasPrefix(output, want) || strings.Count(output, "\n") != 1 {
		t.Errorf("exit %d with %q, want one finding: %s", status, output, want)
	}
}

func TestHeaders(t *testing.T) {
	const (
		untested   = "a.go:3: the header declares something that it does not test"
		assignment = "a.go:3: the header hides an assignment"
		effect     = "a.go:3: the header hides an effect"
	)
	for _, test := range []struct{ statement, want string }{
		{"if a > 0 {}", ""},
		{"if v, err := f(); err != nil {}", ""},
		{"if a, b := x, y; a < b {}", ""},
		{"if v := f(); v.ready {}", ""},
		{"if v, err = f(); errors.Is(err, io.EOF) {}", ""},
		{"if s.readErr = f(); s.readErr != nil {}", ""},
		{"if v, found = m[k]; quick && (!found || v > 0) {}", ""},
		{"switch v := f(); v {}", ""},
		{"switch v, err = f(); { case quick: ; case err != nil: }", ""},
		{"switch v := f(); v.(type) {}", ""},

		{"if v := f(); quick { use(v) }", untested},
		{"if v := f(); other.v { use(v) }", untested},
		{"if a, b := x, y; a > 0 { use(b) }", untested},
		{"switch v := f(); { case quick: use(v) }", untested},
		{"switch v := f(); w.(type) {}", untested},
		{"if a, b = x, y; a > b {}", assignment},
		{"if err = other; err != nil {}", assignment},
		{"if v = f(); v == nil {}", assignment},
		{"if v, err = f(); v > 0 {}", assignment},
		{"if n += f(); n > 3 {}", assignment},
		{"if quick {} else if v = x; v {}", assignment},
		{"if n++; n > 3 {}", effect},
		{"if f(); quick {}", effect},
	} {
		t.Run(test.statement, func(t *testing.T) {
			status, output := shape(map[string]string{"a.go": "package a\nfunc _() {\n" + test.statement + "\n}\n"})
			expectFinding(t, status, output, test.want)
		})
	}
}

// methods declares count methods on a receiver, with names that start with prefix.
func methods(receiver, prefix string, count int) string {
	var code strings.Builder
	for i := range count {
		fmt.Fprintf(&code, "func (%s) %s%d() {}\n", receiver, prefix, i)
	}
	return code.String()
}

func TestTypes(t *testing.T) {
	base := "package base\ntype Leaf struct{}\ntype Middle[T any] struct{ *Leaf }\n" + methods("*Leaf", "leaf", 40)
	for _, test := range []struct{ name, code, want string }{
		{"one level", "type A struct{ base.Leaf }", ""},
		{"a named field", "type A struct{ middle base.Middle[int] }", ""},
		{"another module's type at the end", "type A struct{ B }; type B struct{ sync.Mutex; error }", ""},
		{"interfaces alone", "type A interface{ B }; type B interface{ C }; type C interface{}", ""},
		{"a chain", "type A struct{ *B }; type B struct{ base.Leaf }", "a/a.go:3: a.A embeds a.B, which embeds base.Leaf"},
		{"a renamed import", "type A struct{ other.Middle[int] }", "a/a.go:3: a.A embeds base.Middle, which embeds base.Leaf"},
		{"a type that embeds itself", "type A struct{ *A }", "a/a.go:3: a.A embeds a.A"},
		{"at the limit", "type A int\n" + methods("A", "own", 70), ""},
		{"over the limit", "type A int\n" + methods("A", "own", 71), "a/a.go:3: a.A has 71 methods"},
		{"promoted methods", "type A struct{ base.Leaf }\n" + methods("*A", "own", 31), "a/a.go:3: a.A has 71 methods"},
		{"overridden methods", "type A struct{ base.Leaf }\n" + methods("*A", "leaf", 40), ""},
	} {
		t.Run(test.name, func(t *testing.T) {
			const imports = `import ("sync"; "example.com/m/base"; other "example.com/m/base")`
			status, output := shape(map[string]string{"base/base.go": base, "a/a.go": "package a\n" + imports + "\n" + test.code}, "./a")
			expectFinding(t, status, output, test.want)
		})
	}
}

func TestPatterns(t *testing.T) {
	const offender = "package p\nfunc _() { if f(); quick {} }\n"
	files := map[string]string{"a/a.go": "package a", "a/b/b.go": offender, "a/testdata/c.go": offender, "ab/d.go": "package ab"}
	for pattern, want := range map[string]string{
		"./...": "a/b/b.go:2:", "a/...": "a/b/b.go:2:", "./a/b/": "a/b/b.go:2:", "a": "", "ab/...": "",
	} {
		t.Run(pattern, func(t *testing.T) {
			status, output := shape(files, pattern)
			expectFinding(t, status, output, want)
		})
	}
}

func TestCodeThatCannotBeReadIsAnError(t *testing.T) {
	if status, output := shape(map[string]string{"a.go": "package a"}, "missing"); status != 2 || !strings.Contains(output, "missing") {
		t.Errorf("a missing folder: exit %d with %q", status, output)
	}
	if status, output := shape(map[string]string{"a.go": "package a\nfunc {"}); status != 2 || !strings.Contains(output, "a.go:2") {
		t.Errorf("a syntax error: exit %d with %q", status, output)
	}
}
