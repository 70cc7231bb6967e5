package wire

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/midwatch/midwatch/agent"
)

func TestASilentStreamIsGivenUpOn(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}))
	defer server.Close()
	client, err := NewClient(Protocol{Silence: time.Millisecond}, server.URL, "")
	if err != nil {
		t.Fatal(err)
	}
	var last error
	for _, err := range client.Stream(t.Context(), struct{}{}) {
		last = err
	}
	want := agent.ModelError{Message: "received no data for 1ms"}
	if got, ok := errors.AsType[*agent.ModelError](last); !ok || *got != want {
		t.Errorf("got %#v", last)
	}
}
