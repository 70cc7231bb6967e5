package web

import (
	"cmp"
	"encoding"
	"encoding/json"
	"path"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/format/patch"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/view"
)

// field is a field of a struct as JSON has it.
type field struct {
	reflect.StructField
	name    string
	options []string
}

func fieldsOf(t reflect.Type) (fields []field) {
	for _, f := range reflect.VisibleFields(t) {
		if tag := strings.Split(f.Tag.Get("json"), ","); f.IsExported() && !f.Anonymous && tag[0] != "-" {
			fields = append(fields, field{f, tag[0], tag[1:]})
		}
	}
	return fields
}

func (f field) required() bool {
	return !slices.Contains(f.options, "omitempty") && !slices.Contains(f.options, "omitzero")
}

// jsonType returns what values of a type are in JSON.
func jsonType(t reflect.Type) string {
	switch {
	case t.Kind() == reflect.Pointer:
		return jsonType(t.Elem())
	case t.Kind() == reflect.String, reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		return "string"
	case t.Kind() == reflect.Struct, t.Kind() == reflect.Map, t == reflect.TypeFor[json.RawMessage]():
		return "object"
	case t.Kind() == reflect.Slice:
		return "array"
	case t.Kind() == reflect.Bool:
		return "boolean"
	case t.Kind() == reflect.Float64:
		return "number"
	}
	return "integer"
}

// schemas holds a schema for each struct that has been met, by name. Package
// jsonschema would inline them, and forbid the fields that later versions add.
type schemas map[string]*jsonschema.Schema

func (known schemas) of(t reflect.Type) *jsonschema.Schema {
	if t == reflect.TypeFor[view.Selection]() {
		t = reflect.TypeFor[[]view.Task]()
	}
	s := &jsonschema.Schema{Type: jsonType(t)}
	switch {
	case t.Kind() == reflect.Pointer:
		s = known.of(t.Elem())
		if s.Ref != "" {
			return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{s, {Type: "null"}}}
		}
		s.Types, s.Type = []string{s.Type, "null"}, ""
	case t == reflect.TypeFor[time.Time]():
		s.Format = "date-time"
	case t == reflect.TypeFor[request.Settings]():
		types := []string{"string", "number", "boolean", "array"}
		s.AdditionalProperties = &jsonschema.Schema{Types: types, Items: &jsonschema.Schema{Type: "string"}}
	case s.Type == "array":
		s.Items = known.of(t.Elem())
	case t.Kind() == reflect.Map:
		s.AdditionalProperties = known.of(t.Elem())
	case s.Type == "object" && t.Kind() == reflect.Struct:
		name := schemaName(t)
		if known[name] == nil {
			known[name] = s
			known.fill(s, t)
		}
		return &jsonschema.Schema{Ref: "#/components/schemas/" + name}
	}
	return s
}

func (known schemas) fill(s *jsonschema.Schema, t reflect.Type) {
	s.Properties = map[string]*jsonschema.Schema{}
	for _, f := range fieldsOf(t) {
		property := known.of(f.Type)
		if slices.Contains(f.options, "string") {
			property.Type = "string"
		}
		property.Description = f.Tag.Get("doc")
		s.Properties[f.name] = property
		s.PropertyOrder = append(s.PropertyOrder, f.name)
		if f.required() {
			s.Required = append(s.Required, f.name)
		}
	}
}

// schemaNames has the schemas that are not named after their Go types. Generated clients depend on the names.
var schemaNames = map[reflect.Type]string{
	reflect.TypeFor[fleet.Status]():      "ReportedStatus",
	reflect.TypeFor[request.Selection](): "TaskSelection",
	reflect.TypeFor[request.Review]():    "ReviewDecision",
	reflect.TypeFor[request.Reply]():     "Message",
	reflect.TypeFor[request.Land]():      "LandingOrder",
	reflect.TypeFor[request.Requeue]():   "GiveBack",
	reflect.TypeFor[patch.File]():        "ChangedFile",
	reflect.TypeFor[patch.Line]():        "HunkLine",
	reflect.TypeFor[patch.Span]():        "LineSpan",
}

// schemaName names a struct in the OpenAPI document. It makes TaskPage of page[view.Task].
func schemaName(t reflect.Type) string {
	if _, item, generic := strings.Cut(t.Name(), "["); generic {
		return strings.Trim(path.Ext(item), ".]") + "Page"
	}
	return cmp.Or(schemaNames[t], strings.ToUpper(t.Name()[:1])+t.Name()[1:])
}
