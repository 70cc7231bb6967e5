package main

import (
	"fmt"
	"go/ast"
	"go/token"
	"path"
	"strings"
)

const maxMethods = 70

// A typeName identifies a type of the module. A folder can hold two packages: one, and its external tests.
type typeName struct{ dir, pkg, name string }

func (n typeName) String() string { return n.pkg + "." + n.name }

// A declaredType is what the syntax tells of one type. Its declarations for several platforms are merged.
type declaredType struct {
	at       token.Pos // Invalid if the module does not declare the type.
	isStruct bool
	embeds   []typeName
	methods  []string
}

// A typeIndex holds the package-level types of a module.
type typeIndex struct {
	mod   *module
	types map[typeName]*declaredType
}

// checkTypes finds chains of embedded types, and types with too many methods.
func checkTypes(mod *module) []finding {
	index := typeIndex{mod: mod, types: map[typeName]*declaredType{}}
	for _, file := range mod.files {
		index.addFile(file)
	}
	var findings []finding
	for name, declared := range index.types {
		if !declared.at.IsValid() {
			continue
		}
		for _, middle := range index.embeddedIn(name) {
			if inner := index.embeddedIn(middle); declared.isStruct && len(inner) > 0 {
				message := fmt.Sprintf("%s embeds %s, which embeds %s; give one of the fields a name", name, middle, inner[0])
				findings = append(findings, finding{declared.at, message})
			}
		}
		if count := index.countMethods(name); count > maxMethods {
			message := fmt.Sprintf("%s has %d methods, and the limit is %d; split it", name, count, maxMethods)
			findings = append(findings, finding{declared.at, message})
		}
	}
	return findings
}

func (x typeIndex) addFile(file source) {
	for _, declaration := range file.syntax.Decls {
		switch declaration := declaration.(type) {
		case *ast.FuncDecl:
			if declaration.Recv != nil && len(declaration.Recv.List) == 1 {
				receiver := x.entry(x.resolve(file, declaration.Recv.List[0].Type))
				receiver.methods = append(receiver.methods, declaration.Name.Name)
			}
		case *ast.GenDecl:
			for _, spec := range declaration.Specs {
				if spec, ok := spec.(*ast.TypeSpec); ok {
					x.addType(file, spec)
				}
			}
		}
	}
}

func (x typeIndex) addType(file source, spec *ast.TypeSpec) {
	declared := x.entry(x.resolve(file, spec.Name))
	declared.at = spec.Pos()
	var members []*ast.Field
	switch body := spec.Type.(type) {
	case *ast.StructType:
		declared.isStruct = true
		members = body.Fields.List
	case *ast.InterfaceType:
		members = body.Methods.List
	}
	for _, member := range members {
		switch {
		case len(member.Names) == 0:
			declared.embeds = append(declared.embeds, x.resolve(file, member.Type))
		case !declared.isStruct:
			declared.methods = append(declared.methods, member.Names[0].Name)
		}
	}
}

func (x typeIndex) entry(name typeName) *declaredType {
	if x.types[name] == nil {
		x.types[name] = &declaredType{}
	}
	return x.types[name]
}

// resolve returns the type that an expression in a file names, or the zero name for another module's type.
func (x typeIndex) resolve(file source, expression ast.Expr) typeName {
	switch expression := expression.(type) {
	case *ast.Ident:
		return typeName{file.dir, file.syntax.Name.Name, expression.Name}
	case *ast.StarExpr:
		return x.resolve(file, expression.X)
	case *ast.IndexExpr:
		return x.resolve(file, expression.X)
	case *ast.IndexListExpr:
		return x.resolve(file, expression.X)
	case *ast.SelectorExpr:
		if qualifier, ok := expression.X.(*ast.Ident); ok {
			return x.resolveImported(file, qualifier.Name, expression.Sel.Name)
		}
	}
	return typeName{}
}

// resolveImported relies on each importable package of the module having the name of its folder.
func (x typeIndex) resolveImported(file source, qualifier, name string) typeName {
	for _, imported := range file.syntax.Imports {
		dir, ours := strings.CutPrefix(strings.Trim(imported.Path.Value, "\"`"), x.mod.path+"/")
		localName := path.Base(dir)
		if imported.Name != nil {
			localName = imported.Name.Name
		}
		if ours && localName == qualifier {
			return typeName{dir, path.Base(dir), name}
		}
	}
	return typeName{}
}

// embeddedIn lists the module's own types that a type embeds directly.
func (x typeIndex) embeddedIn(outer typeName) []typeName {
	var ours []typeName
	for _, name := range x.types[outer].embeds {
		if declared := x.types[name]; declared != nil && declared.at.IsValid() {
			ours = append(ours, name)
		}
	}
	return ours
}

// countMethods counts the distinct names of a type's methods, with those promoted from the module's own types.
func (x typeIndex) countMethods(outer typeName) int {
	methods := map[string]bool{}
	visited := map[typeName]bool{} // Types can embed each other through pointers.
	var visit func(typeName)
	visit = func(name typeName) {
		if visited[name] {
			return
		}
		visited[name] = true
		for _, method := range x.types[name].methods {
			methods[method] = true
		}
		for _, inner := range x.embeddedIn(name) {
			visit(inner)
		}
	}
	visit(outer)
	return len(methods)
}
