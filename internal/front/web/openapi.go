package web

import (
	"net/http"
	"reflect"
	"regexp"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/midwatch/midwatch/internal/home"
)

// These are the parts of OpenAPI 3.1 that the API needs.
type (
	document struct {
		OpenAPI    string                          `json:"openapi"`
		Info       info                            `json:"info"`
		Servers    []location                      `json:"servers"`
		Paths      map[string]map[string]operation `json:"paths"`
		Components components                      `json:"components"`
	}
	info struct {
		Title   string `json:"title"`
		Version string `json:"version"`
	}
	location struct {
		URL string `json:"url"`
	}
	components struct {
		Schemas  schemas               `json:"schemas"`
		Security map[home.Scope]scheme `json:"securitySchemes"`
	}
	scheme struct {
		Type        string `json:"type"`
		Scheme      string `json:"scheme"`
		Description string `json:"description"`
	}
	operation struct {
		ID         string                    `json:"operationId"`
		Summary    string                    `json:"summary"`
		Security   []map[home.Scope][]string `json:"security"`
		Parameters []parameter               `json:"parameters,omitempty"`
		Body       *payload                  `json:"requestBody,omitempty"`
		Responses  map[string]payload        `json:"responses"`
	}
	parameter struct {
		Name        string             `json:"name"`
		In          string             `json:"in"`
		Description string             `json:"description,omitempty"`
		Required    bool               `json:"required,omitempty"`
		Schema      *jsonschema.Schema `json:"schema"`
	}
	payload struct {
		Description string            `json:"description"`
		Content     map[string]medium `json:"content"`
	}
	medium struct {
		Schema *jsonschema.Schema `json:"schema"`
	}
)

func describe() document {
	d := document{
		OpenAPI: "3.1.0", Info: info{"midwatch", "1"}, Servers: []location{{apiRoot}}, Paths: map[string]map[string]operation{},
		Components: components{Schemas: schemas{}, Security: map[home.Scope]scheme{}},
	}
	for _, scope := range []home.Scope{home.Full, home.Read, home.Worker} {
		d.Components.Security[scope] = scheme{"http", "bearer", "From `midwatch token " + string(scope) + "`"}
	}
	for _, r := range routes() {
		if d.Paths[r.path] == nil {
			d.Paths[r.path] = map[string]operation{}
		}
		d.Paths[r.path][strings.ToLower(r.method)] = r.describe(d.Components.Schemas)
	}
	return d
}

func (r route) describe(known schemas) operation {
	carrying := func(what, mediaType string, t reflect.Type) payload {
		return payload{what, map[string]medium{mediaType: {known.of(t)}}}
	}
	op := operation{ID: r.name, Summary: r.summary, Security: []map[home.Scope][]string{{home.Full: {}}}, Responses: map[string]payload{
		"200":     carrying("Done", "application/json", r.out),
		"default": carrying("Refused, or failed", "application/json", reflect.TypeFor[problem]()),
	}}
	if r.streams {
		op.Responses["200"] = carrying("Server-sent events, each with this as its data", "text/event-stream", r.out)
	}
	if r.scope != home.Full {
		op.Security = append(op.Security, map[home.Scope][]string{r.scope: {}})
	}
	word := &jsonschema.Schema{Type: "string"}
	for _, name := range regexp.MustCompile(`\{(\w+)\}`).FindAllStringSubmatch(r.path, -1) {
		op.Parameters = append(op.Parameters, parameter{Name: name[1], In: "path", Required: true, Schema: word})
	}
	if r.method == http.MethodGet {
		for _, f := range fieldsOf(r.in) {
			op.Parameters = append(op.Parameters, parameter{f.name, "query", f.Tag.Get("doc"), f.required(), known.of(f.Type)})
		}
		return op
	}
	op.Parameters = append(op.Parameters, parameter{
		Name: "Idempotency-Key", In: "header", Description: "a request id: a repeat changes nothing", Schema: word,
	})
	if r.in != reflect.TypeFor[none]() {
		op.Body = new(carrying("Unknown fields are refused", "application/json", r.in))
	}
	return op
}
