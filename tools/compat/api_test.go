package compat

import (
	"fmt"
	"go/types"
	"maps"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"

	"github.com/midwatch/midwatch/internal/testkit/golden"
)

const module = "github.com/midwatch/midwatch/"

func TestTheExportedGoAPIIsPinned(t *testing.T) {
	config := &packages.Config{Context: t.Context(), Dir: moduleRoot(t), Mode: packages.NeedName | packages.NeedTypes}
	loaded, err := packages.Load(config, "./agent/...", "./memory/...", "./watchdog/...")
	if err != nil {
		t.Fatal(err)
	}
	listing := apiListing{lines: map[string]bool{}, listed: map[types.Object]bool{}}
	for _, p := range loaded {
		for _, err := range p.Errors {
			t.Fatal(err)
		}
		if isInternal(p.Types) {
			continue
		}
		for _, name := range p.Types.Scope().Names() {
			if object := p.Types.Scope().Lookup(name); object.Exported() {
				listing.addObject(object)
			}
		}
	}
	golden.Check(t, "testdata/api.txt", strings.Join(slices.Sorted(maps.Keys(listing.lines)), "\n")+"\n")
}

func isOurs(p *types.Package) bool { return p != nil && strings.HasPrefix(p.Path(), module) }

func isInternal(p *types.Package) bool {
	return isOurs(p) && strings.Contains(p.Path(), "/internal/")
}

// packageName gives all internal packages one name, since no user can tell which of them a type is from.
func packageName(p *types.Package) string {
	if isInternal(p) {
		return "internal"
	}
	return strings.TrimPrefix(p.Path(), module)
}

// apiListing has a line for each fact that a user's code can depend on. Comments, the names of parameters and
// unexported fields are no such facts.
type apiListing struct {
	lines  map[string]bool
	listed map[types.Object]bool
}

func (l apiListing) add(format string, args ...any) { l.lines[fmt.Sprintf(format, args...)] = true }

func (l apiListing) addObject(object types.Object) {
	if l.listed[object] {
		return
	}
	l.listed[object] = true
	name := packageName(object.Pkg()) + "." + object.Name()
	switch object := object.(type) {
	case *types.Const:
		l.add("%s const %s = %s", name, l.spell(object.Type()), object.Val().ExactString())
	case *types.Var:
		l.add("%s var %s", name, l.spell(object.Type()))
	case *types.Func:
		l.add("%s %s", name, l.spell(object.Type()))
	case *types.TypeName:
		if named, defined := object.Type().(*types.Named); defined {
			l.addType(name, named)
		} else {
			l.add("%s type = %s", name, l.spell(types.Unalias(object.Type())))
		}
	}
}

func (l apiListing) addType(name string, named *types.Named) {
	declared := name + l.spellTypeParams(named.TypeParams()) + " type"
	switch underlying := named.Underlying().(type) {
	case *types.Struct:
		l.add("%s struct, comparable: %t", declared, types.Comparable(named))
		l.addFields(name, underlying)
	case *types.Interface:
		l.add("%s interface of %d methods", declared, underlying.NumMethods())
	default:
		l.add("%s %s", declared, l.spell(underlying))
	}
	l.addMethods(name, named)
}

// addFields numbers the fields, since a literal without keys depends on their order.
func (l apiListing) addFields(owner string, of *types.Struct) {
	position := 0
	for i := range of.NumFields() {
		field := of.Field(i)
		if !field.Exported() {
			if promoted, isStruct := field.Type().Underlying().(*types.Struct); isStruct && field.Embedded() {
				l.addFields(owner, promoted)
			}
			continue
		}
		position++
		line := fmt.Sprintf("%s.%s field %d %s", owner, field.Name(), position, l.spell(field.Type()))
		if field.Embedded() {
			line += ", embedded"
		}
		if tag := of.Tag(i); tag != "" {
			line += " `" + tag + "`"
		}
		l.add("%s", line)
	}
}

func (l apiListing) addMethods(owner string, named *types.Named) {
	onValue := types.NewMethodSet(named)
	all := onValue
	if !types.IsInterface(named) {
		all = types.NewMethodSet(types.NewPointer(named))
	}
	for selection := range all.Methods() {
		method := selection.Obj()
		if !method.Exported() {
			continue
		}
		kind := "method"
		if onValue.Lookup(method.Pkg(), method.Name()) == nil {
			kind = "pointer method"
		}
		l.add("%s.%s %s %s", owner, method.Name(), kind, l.spell(method.Type()))
	}
}

// spell writes a type out, and lists every type of this module that it mentions. That reaches the internal and
// unexported types whose values a user can hold.
func (l apiListing) spell(of types.Type) string {
	switch of := types.Unalias(of).(type) {
	case *types.Named:
		if isOurs(of.Obj().Pkg()) {
			l.addObject(of.Obj())
		}
		for argument := range of.TypeArgs().Types() {
			l.spell(argument)
		}
		return types.TypeString(of, packageName)
	case *types.Pointer:
		return "*" + l.spell(of.Elem())
	case *types.Slice:
		return "[]" + l.spell(of.Elem())
	case *types.Map:
		return "map[" + l.spell(of.Key()) + "]" + l.spell(of.Elem())
	case *types.Signature:
		return l.spellSignature(of)
	case *types.Struct:
		for field := range of.Fields() {
			l.spell(field.Type())
		}
	case interface{ Elem() types.Type }: // An array or a channel.
		l.spell(of.Elem())
	}
	return types.TypeString(of, packageName)
}

func (l apiListing) spellSignature(of *types.Signature) string {
	params := l.spellEach(of.Params())
	if of.Variadic() {
		last := len(params) - 1
		params[last] = "..." + strings.TrimPrefix(params[last], "[]")
	}
	spelt := "func" + l.spellTypeParams(of.TypeParams()) + "(" + strings.Join(params, ", ") + ")"
	if of.Results().Len() > 0 {
		spelt += " (" + strings.Join(l.spellEach(of.Results()), ", ") + ")"
	}
	return spelt
}

func (l apiListing) spellEach(tuple *types.Tuple) (spelt []string) {
	for variable := range tuple.Variables() {
		spelt = append(spelt, l.spell(variable.Type()))
	}
	return spelt
}

func (l apiListing) spellTypeParams(list *types.TypeParamList) string {
	if list.Len() == 0 {
		return ""
	}
	var params []string
	for param := range list.TypeParams() {
		params = append(params, param.Obj().Name()+" "+l.spell(param.Constraint()))
	}
	return "[" + strings.Join(params, ", ") + "]"
}
