//go:build linux

package rig

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"syscall"

	"github.com/google/jsonschema-go/jsonschema"
)

// UIAddress is what `ui --json` prints.
type UIAddress struct{ URL, Link, Forward string }

// UI serves the dashboard on a free port, until the test ends.
func (w *World) UI(flags ...string) UIAddress {
	w.Helper()
	cmd := w.Command(context.Background(), "midwatch", append([]string{"ui", "--json", "--listen", "0"}, flags...)...)
	stdout, err := cmd.StdoutPipe()
	w.Must(err)
	w.Must(cmd.Start())
	w.Cleanup(func() {
		w.Must(cmd.Process.Signal(syscall.SIGTERM))
		w.Must(cmd.Wait())
	})
	line, err := bufio.NewReader(stdout).ReadString('\n')
	w.Must(err)
	return Decode[UIAddress](w, line)
}

// Client calls a server with one token, and one more header at most.
type Client struct {
	w             *World
	HTTP          *http.Client
	url, Token    string
	header, value string
}

// Client returns a client with the token of a scope. It follows no redirect.
func (w *World) Client(url, scope string) Client {
	transport := &http.Transport{}
	w.Cleanup(transport.CloseIdleConnections)
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	noRedirects := &http.Client{Transport: transport, Timeout: Patience, CheckRedirect: stay}
	return Client{w: w, HTTP: noRedirects, url: url, Token: w.Midwatch("token", scope)}
}

// As returns the client with another token.
func (c Client) As(token string) Client {
	c.Token = token
	return c
}

// With returns the client with one more header.
func (c Client) With(header, value string) Client {
	c.header, c.value = header, value
	return c
}

// Open sends a request such as "GET /healthz".
func (c Client) Open(line string, body io.Reader) *http.Response {
	c.w.Helper()
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(c.w.Context(), method, c.url+path, body)
	c.w.Must(err)
	if c.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.Token)
	}
	if c.header == "Host" {
		request.Host = c.value
	} else if c.header != "" {
		request.Header.Set(c.header, c.value)
	}
	response, err := c.HTTP.Do(request)
	c.w.Must(err)
	return response
}

// Response is a reply that has been read to its end.
type Response struct {
	Status int
	Header http.Header
	body   string
}

// Try makes a request such as "GET /tasks", and accepts any reply.
func (c Client) Try(line, body string) Response {
	c.w.Helper()
	r := c.Open(line, strings.NewReader(body))
	defer r.Body.Close()
	data, err := io.ReadAll(r.Body)
	c.w.Must(err)
	return Response{r.StatusCode, r.Header, string(data)}
}

// Gets sends a request, requires a status, and returns the body.
func (c Client) Gets(status int, line, body string) string {
	c.w.Helper()
	r := c.Try(line, body)
	if r.Status != status {
		c.w.Fatalf("%s %.200s got %d, want %d: %s", line, body, r.Status, status, r.body)
	}
	return r.body
}

// Listen opens a stream, and returns a function that waits for the next event. The data is "" once the stream has ended.
func (c Client) Listen(path string) (next func() (id, data string)) {
	c.w.Helper()
	r := c.Open("GET "+path, nil)
	c.w.Cleanup(func() { r.Body.Close() })
	Equal(c.w, "the type of "+path, r.Header.Get("Content-Type"), "text/event-stream")
	lines := bufio.NewScanner(r.Body)
	return func() (id, data string) {
		for lines.Scan() {
			switch name, value, _ := strings.Cut(lines.Text(), ": "); name {
			case "id":
				id = value
			case "data":
				return id, value
			}
		}
		c.w.Must(lines.Err())
		return "", ""
	}
}

// APIRoot begins the path of each of the API's routes.
const APIRoot = "/api/v1"

// Contract is a client that holds each reply to the server's OpenAPI document.
type Contract struct {
	Client
	// router finds the key in operations of a request.
	router     *http.ServeMux
	Operations map[string]*Operation
	// validator accepts an object whose keys are the ids of payloads, if each value fits its payload's schema.
	// Resolving a schema costs far more than validating, so all payloads share this one.
	validator *jsonschema.Resolved
}

// Operation is one method on one path of the OpenAPI document.
type Operation struct {
	Security    []map[string][]string
	RequestBody payload
	Responses   struct {
		OK payload `json:"200"`
	}
	Called bool
}

type payload struct {
	Content map[string]struct{ Schema *jsonschema.Schema }
	id      string
}

// Contract fetches the server's OpenAPI document.
func (c Client) Contract() Contract {
	// The validator does not know OpenAPI's components, so they become $defs.
	text := strings.ReplaceAll(c.Gets(200, "GET "+APIRoot+"/openapi.json", ""), "#/components/schemas/", "#/$defs/")
	document := Decode[struct {
		Paths      map[string]map[string]*Operation
		Components struct{ Schemas map[string]*jsonschema.Schema }
	}](c.w, text)
	c.url += APIRoot
	k := Contract{Client: c, router: http.NewServeMux(), Operations: map[string]*Operation{}}
	all := &jsonschema.Schema{Defs: document.Components.Schemas, Properties: map[string]*jsonschema.Schema{}}
	register := func(id string, p *payload) {
		p.id = id
		for _, medium := range p.Content {
			all.Properties[id] = medium.Schema
		}
	}
	for path, methods := range document.Paths {
		for method, op := range methods {
			pattern := strings.ToUpper(method) + " " + path
			k.Operations[pattern] = op
			k.router.Handle(pattern, http.NotFoundHandler())
			register("request of "+pattern, &op.RequestBody)
			register("response to "+pattern, &op.Responses.OK)
		}
	}
	for _, schema := range all.Defs { // A field that the document lacks is a fault too.
		schema.AdditionalProperties = &jsonschema.Schema{Not: &jsonschema.Schema{}}
	}
	var err error
	k.validator, err = all.Resolve(nil)
	c.w.Must(err)
	return k
}

func (k Contract) operation(line string) *Operation {
	k.w.Helper()
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(k.w.Context(), method, path, nil)
	k.w.Must(err)
	_, pattern := k.router.Handler(request)
	op, ok := k.Operations[pattern]
	if !ok {
		k.w.Fatalf("the document lacks %s", line)
	}
	op.Called = true
	return op
}

func (k Contract) validate(what string, p payload, document string) string {
	k.w.Helper()
	Equal(k.w, "the media types of "+what, len(p.Content), 1)
	var value any
	k.w.Must(json.Unmarshal([]byte(document), &value))
	if err := k.validator.Validate(map[string]any{p.id: value}); err != nil {
		k.w.Errorf("%s is not as the document says: %v\n%s", what, err, document)
	}
	return document
}

// Call requires success.
func (k Contract) Call(line, body string) string {
	k.w.Helper()
	op := k.operation(line)
	if body != "" {
		k.validate("the body of "+line, op.RequestBody, body)
	}
	return k.validate("the reply to "+line, op.Responses.OK, k.Gets(200, line, body))
}

// First returns the first event of a stream.
func (k Contract) First(path string) string {
	k.w.Helper()
	_, data := k.Listen(path)()
	return k.validate("an event of "+path, k.operation("GET "+path).Responses.OK, data)
}

// API starts a server, and returns a client with full rights.
func (w *World) API() Contract { return w.Client(w.UI().URL, "full").Contract() }

// Fields is a JSON object.
type Fields map[string]any
