//go:build linux

package e2e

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

// uiAddress is what `ui --json` prints.
type uiAddress struct{ URL, Link, Forward string }

// ui serves the dashboard on a free port, until the test ends.
func (w *world) ui(flags ...string) uiAddress {
	w.Helper()
	cmd := w.command(context.Background(), "midwatch", append([]string{"ui", "--json", "--listen", "0"}, flags...)...)
	stdout, err := cmd.StdoutPipe()
	w.must(err)
	w.must(cmd.Start())
	w.Cleanup(func() {
		w.must(cmd.Process.Signal(syscall.SIGTERM))
		w.must(cmd.Wait())
	})
	line, err := bufio.NewReader(stdout).ReadString('\n')
	w.must(err)
	return decode[uiAddress](w, line)
}

// client calls a server with one token, and one more header at most.
type client struct {
	w             *world
	http          *http.Client
	url, token    string
	header, value string
}

func (w *world) client(url, scope string) client {
	transport := &http.Transport{}
	w.Cleanup(transport.CloseIdleConnections)
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	noRedirects := &http.Client{Transport: transport, Timeout: patience, CheckRedirect: stay}
	return client{w: w, http: noRedirects, url: url, token: w.midwatch("token", scope)}
}

func (c client) as(token string) client {
	c.token = token
	return c
}

func (c client) with(header, value string) client {
	c.header, c.value = header, value
	return c
}

// open sends a request such as "GET /healthz".
func (c client) open(line string, body io.Reader) *http.Response {
	c.w.Helper()
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(c.w.Context(), method, c.url+path, body)
	c.w.must(err)
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	if c.header == "Host" {
		request.Host = c.value
	} else if c.header != "" {
		request.Header.Set(c.header, c.value)
	}
	response, err := c.http.Do(request)
	c.w.must(err)
	return response
}

type response struct {
	status int
	header http.Header
	body   string
}

func (c client) try(line, body string) response {
	c.w.Helper()
	r := c.open(line, strings.NewReader(body))
	defer r.Body.Close()
	data, err := io.ReadAll(r.Body)
	c.w.must(err)
	return response{r.StatusCode, r.Header, string(data)}
}

// gets sends a request, requires a status, and returns the body.
func (c client) gets(status int, line, body string) string {
	c.w.Helper()
	r := c.try(line, body)
	if r.status != status {
		c.w.Fatalf("%s %.200s got %d, want %d: %s", line, body, r.status, status, r.body)
	}
	return r.body
}

// listen opens a stream, and returns a function that waits for the next event. The data is "" once the stream has ended.
func (c client) listen(path string) (next func() (id, data string)) {
	c.w.Helper()
	r := c.open("GET "+path, nil)
	c.w.Cleanup(func() { r.Body.Close() })
	equal(c.w, "the type of "+path, r.Header.Get("Content-Type"), "text/event-stream")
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
		c.w.must(lines.Err())
		return "", ""
	}
}

const apiRoot = "/api/v1"

// contract is a client that holds each reply to the server's OpenAPI document.
type contract struct {
	client
	// router finds the key in operations of a request.
	router     *http.ServeMux
	operations map[string]*operation
	// validator accepts an object whose keys are the ids of payloads, if each value fits its payload's schema.
	// Resolving a schema costs far more than validating, so all payloads share this one.
	validator *jsonschema.Resolved
}

type operation struct {
	Security    []map[string][]string
	RequestBody payload
	Responses   struct {
		OK payload `json:"200"`
	}
	called bool
}

type payload struct {
	Content map[string]struct{ Schema *jsonschema.Schema }
	id      string
}

func (c client) contract() contract {
	// The validator does not know OpenAPI's components, so they become $defs.
	text := strings.ReplaceAll(c.gets(200, "GET "+apiRoot+"/openapi.json", ""), "#/components/schemas/", "#/$defs/")
	document := decode[struct {
		Paths      map[string]map[string]*operation
		Components struct{ Schemas map[string]*jsonschema.Schema }
	}](c.w, text)
	c.url += apiRoot
	k := contract{client: c, router: http.NewServeMux(), operations: map[string]*operation{}}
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
			k.operations[pattern] = op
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
	c.w.must(err)
	return k
}

func (k contract) operation(line string) *operation {
	k.w.Helper()
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(k.w.Context(), method, path, nil)
	k.w.must(err)
	_, pattern := k.router.Handler(request)
	op, ok := k.operations[pattern]
	if !ok {
		k.w.Fatalf("the document lacks %s", line)
	}
	op.called = true
	return op
}

func (k contract) validate(what string, p payload, document string) string {
	k.w.Helper()
	equal(k.w, "the media types of "+what, len(p.Content), 1)
	var value any
	k.w.must(json.Unmarshal([]byte(document), &value))
	if err := k.validator.Validate(map[string]any{p.id: value}); err != nil {
		k.w.Errorf("%s is not as the document says: %v\n%s", what, err, document)
	}
	return document
}

// call requires success.
func (k contract) call(line, body string) string {
	k.w.Helper()
	op := k.operation(line)
	if body != "" {
		k.validate("the body of "+line, op.RequestBody, body)
	}
	return k.validate("the reply to "+line, op.Responses.OK, k.gets(200, line, body))
}

// first returns the first event of a stream.
func (k contract) first(path string) string {
	k.w.Helper()
	_, data := k.listen(path)()
	return k.validate("an event of "+path, k.operation("GET "+path).Responses.OK, data)
}
