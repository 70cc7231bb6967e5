package main

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"
)

// checkHeaders finds each if and switch whose header has a statement that does more than set up its test.
func checkHeaders(mod *module) []finding {
	var findings []finding
	for _, file := range mod.files {
		for node := range ast.Preorder(file.syntax) {
			statement, tests := header(node)
			if statement == nil {
				continue
			}
			if fault := headerFault(statement, tests); fault != "" {
				findings = append(findings, finding{statement.Pos(), "the header " + fault + "; move the statement to a line of its own"})
			}
		}
	}
	return findings
}

// header returns the statement in the header of an if or a switch, and all that the if or switch tests.
// The statement is nil for any other node.
func header(node ast.Node) (statement ast.Stmt, tests []ast.Node) {
	switch node := node.(type) {
	case *ast.IfStmt:
		return node.Init, []ast.Node{node.Cond}
	case *ast.TypeSwitchStmt:
		return node.Init, []ast.Node{node.Assign}
	case *ast.SwitchStmt:
		if node.Tag != nil {
			tests = append(tests, node.Tag)
		}
		for _, clause := range node.Body.List {
			if clause, ok := clause.(*ast.CaseClause); ok {
				for _, value := range clause.List {
					tests = append(tests, value)
				}
			}
		}
		return node.Init, tests
	}
	return nil, nil
}

// headerFault says what is wrong with a header's statement, or returns "" if nothing is.
func headerFault(statement ast.Stmt, tests []ast.Node) string {
	assignment, ok := statement.(*ast.AssignStmt)
	switch {
	case !ok:
		return "hides an effect"
	case assignment.Tok == token.DEFINE && !declaresWhatIsTested(assignment, tests):
		return "declares something that it does not test"
	case assignment.Tok != token.DEFINE && !assignsTestedOutcome(assignment, tests):
		return "hides an assignment"
	}
	return ""
}

// declaresWhatIsTested reports whether each expression on the right yields something that is tested.
func declaresWhatIsTested(declaration *ast.AssignStmt, tests []ast.Node) bool {
	tested := func(name ast.Expr) bool { return mentions(tests, name) }
	if len(declaration.Rhs) == 1 {
		return slices.ContainsFunc(declaration.Lhs, tested)
	}
	return !slices.ContainsFunc(declaration.Lhs, func(name ast.Expr) bool { return !tested(name) })
}

// assignsTestedOutcome reports whether an assignment takes the results of one call, or of one comma-ok
// expression, and the error or ok among them is tested.
func assignsTestedOutcome(assignment *ast.AssignStmt, tests []ast.Node) bool {
	if assignment.Tok != token.ASSIGN || len(assignment.Rhs) != 1 {
		return false
	}
	_, isCall := ast.Unparen(assignment.Rhs[0]).(*ast.CallExpr)
	isCommaOK := len(assignment.Lhs) == 2
	if !isCall && !isCommaOK {
		return false
	}
	// Without types, an error is known by its name, and an ok by being used as a condition.
	last := assignment.Lhs[len(assignment.Lhs)-1]
	if namedAsError(last) {
		return mentions(tests, last)
	}
	return slices.ContainsFunc(tests, func(test ast.Node) bool { return usesAsCondition(test, last) })
}

func namedAsError(variable ast.Expr) bool {
	if field, ok := variable.(*ast.SelectorExpr); ok {
		variable = field.Sel
	}
	name := types.ExprString(variable)
	return strings.HasPrefix(name, "err") || strings.HasSuffix(name, "Err")
}

// usesAsCondition reports whether test is the variable itself, perhaps under !, && and ||.
func usesAsCondition(test ast.Node, variable ast.Expr) bool {
	switch test := test.(type) {
	case *ast.ParenExpr:
		return usesAsCondition(test.X, variable)
	case *ast.UnaryExpr:
		return test.Op == token.NOT && usesAsCondition(test.X, variable)
	case *ast.BinaryExpr:
		logical := test.Op == token.LAND || test.Op == token.LOR
		return logical && (usesAsCondition(test.X, variable) || usesAsCondition(test.Y, variable))
	}
	return sameExpression(test, variable)
}

// mentions reports whether any of the tests reads the variable.
func mentions(tests []ast.Node, variable ast.Expr) bool {
	found := false
	var visit func(ast.Node) bool
	visit = func(node ast.Node) bool {
		found = found || sameExpression(node, variable)
		if field, ok := node.(*ast.SelectorExpr); ok {
			// A field that shares the variable's name is not the variable.
			ast.Inspect(field.X, visit)
			return false
		}
		return !found
	}
	for _, test := range tests {
		ast.Inspect(test, visit)
	}
	return found
}

func sameExpression(node ast.Node, other ast.Expr) bool {
	expression, ok := node.(ast.Expr)
	return ok && types.ExprString(expression) == types.ExprString(other)
}
