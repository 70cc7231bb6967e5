package web

import (
	"encoding/json"
	"testing"

	"github.com/midwatch/midwatch/internal/testkit/golden"
)

// Clients are generated from the document, so even the name of a schema is part of the interface.
func TestTheOpenAPIDocumentIsPinned(t *testing.T) {
	served, err := json.MarshalIndent(describe(), "", "\t")
	if err != nil {
		t.Fatal(err)
	}
	golden.Check(t, "testdata/openapi.json", string(served)+"\n")
}
