package store

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// redisOf says why.
func TestNoFieldOrMethodNamesATypeOfGoRedis(t *testing.T) {
	files := token.NewFileSet()
	check := func(node ast.Node) bool {
		if name, ok := node.(*ast.SelectorExpr); ok {
			if pkg, ok := name.X.(*ast.Ident); ok && pkg.Name == "redis" {
				t.Errorf("%s: redis.%s slows every build; make the method a function, or hide the field's type", files.Position(name.Pos()), name.Sel)
			}
		}
		return true
	}
	paths := must(filepath.Glob("*.go"))
	for _, path := range slices.DeleteFunc(paths, func(path string) bool { return strings.HasSuffix(path, "_test.go") }) {
		for _, declaration := range must(parser.ParseFile(files, path, nil, 0)).Decls {
			if method, ok := declaration.(*ast.FuncDecl); ok && method.Recv != nil {
				ast.Inspect(method.Type, check)
			} else if types, ok := declaration.(*ast.GenDecl); ok && types.Tok == token.TYPE {
				ast.Inspect(types, func(node ast.Node) bool {
					if fields, ok := node.(*ast.StructType); ok {
						ast.Inspect(fields, check)
					}
					return true
				})
			}
		}
	}
}
