package main

import (
	"os"
	"testing"

	"golang.org/x/tools/go/packages"
)

// Checking types from source takes seconds, where a build for another system takes minutes.
func TestEveryPackageTypeChecksForMacOS(t *testing.T) {
	all, err := packages.Load(&packages.Config{
		Context: t.Context(), Dir: "../..", Tests: true, Env: append(os.Environ(), "GOOS=darwin", "GOARCH=arm64", "CGO_ENABLED=0"),
		Mode: packages.NeedName | packages.NeedImports | packages.NeedDeps | packages.NeedTypes,
	}, "./...")
	if err != nil || len(all) < 2 {
		t.Fatalf("%d packages were loaded: %v", len(all), err)
	}
	for p := range packages.Postorder(all) {
		for _, err := range p.Errors {
			t.Error(err)
		}
	}
}
