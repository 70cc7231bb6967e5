package web

import (
	"net/http"
	"reflect"
	"testing"
)

func TestNoTwoTypesShareASchemasName(t *testing.T) {
	named := map[string]reflect.Type{}
	var visit func(reflect.Type)
	visit = func(of reflect.Type) {
		switch kind := of.Kind(); {
		case kind == reflect.Pointer, kind == reflect.Slice, kind == reflect.Map:
			visit(of.Elem())
		case kind == reflect.Struct && jsonType(of) == "object":
			name := schemaName(of)
			if other, met := named[name]; met {
				if other != of {
					t.Errorf("%s and %s are both called %s", other, of, name)
				}
				return
			}
			named[name] = of
			for _, f := range fieldsOf(of) {
				if f.name == "" {
					t.Errorf("%s.%s has no name in JSON", of, f.Name)
				}
				visit(f.Type)
			}
		}
	}
	for _, r := range routes() {
		visit(r.out)
		if r.method == http.MethodPost {
			visit(r.in)
		}
	}
}
