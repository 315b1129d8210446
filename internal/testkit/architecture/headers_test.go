package architecture

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
)

// A header may declare the variables that its condition tests. Any other statement is easy to overlook there.
func TestHeadersOnlyDeclare(t *testing.T) {
	files, headers := token.NewFileSet(), 0
	err := filepath.WalkDir("../../..", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") {
			return err
		}
		file, err := parser.ParseFile(files, path, nil, parser.ParseComments|parser.SkipObjectResolution)
		if err != nil || ast.IsGenerated(file) {
			return err
		}
		for node := range ast.Preorder(file) {
			var header ast.Stmt
			switch node := node.(type) {
			case *ast.IfStmt:
				header = node.Init
			case *ast.SwitchStmt:
				header = node.Init
			case *ast.TypeSwitchStmt:
				header = node.Init
			}
			if assignment, ok := header.(*ast.AssignStmt); ok && assignment.Tok == token.DEFINE {
				headers++
			} else if header != nil {
				t.Errorf("%s: give this statement a line of its own", files.Position(header.Pos()))
			}
		}
		return nil
	})
	if err != nil || headers == 0 {
		t.Fatalf("found %d headers: %v", headers, err)
	}
}
