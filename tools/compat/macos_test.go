package compat

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"
)

// Checking types from source takes seconds, where a build for another system takes minutes.
func TestEveryPackageTypeChecksForMacOS(t *testing.T) {
	root := moduleRoot(t)
	ours, err := packages.Load(&packages.Config{
		Context: t.Context(), Dir: root, Tests: true, Env: append(os.Environ(), "GOOS=darwin", "GOARCH=arm64", "CGO_ENABLED=0"),
		Mode: packages.NeedName | packages.NeedImports | packages.NeedDeps | packages.NeedTypes,
		ParseFile: func(files *token.FileSet, path string, source []byte) (*ast.File, error) {
			file, err := parser.ParseFile(files, path, source, parser.SkipObjectResolution)
			if err == nil && !strings.HasPrefix(path, root+"/") { // Of others' code, the declarations will do.
				for _, decl := range file.Decls {
					if f, ok := decl.(*ast.FuncDecl); ok {
						f.Body = nil
					}
				}
			}
			return file, err
		},
	}, "./...")
	if err != nil || len(ours) < 2 {
		t.Fatalf("%d packages were loaded: %v", len(ours), err)
	}
	for _, p := range ours {
		for _, err := range p.Errors {
			if !strings.HasSuffix(p.ID, ".test") { // The main package of a test is generated, and is not ours to check.
				t.Error(err)
			}
		}
	}
}
