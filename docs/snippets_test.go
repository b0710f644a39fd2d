package docs_test

import (
	"errors"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

var (
	namedFunc = regexp.MustCompile(`(?m)^func (\w+)\(`)
	elision   = regexp.MustCompile(`(?m)(\{ |^\t)\.\.\.( \}|$)`)
)

func TestSnippetsCompile(t *testing.T) {
	given := read(t, "testdata/given.go")
	imports := exportsOf(t, given)
	eachMatch(t, "(?s)```go\n(.*?)```", func(page string, snippet []string) {
		if strings.HasPrefix(snippet[0], "package ") { // A whole program has a test that runs it.
			return
		}
		// A snippet mixes declarations with statements, from a function of one or two results.
		body := elision.ReplaceAllString(namedFunc.ReplaceAllString(snippet[0], "var $1 = func("), `${1}panic("")$2`)
		one := typeCheck(imports, given+"func _() error {\n"+body+`panic("")}`)
		two := typeCheck(imports, given+"func _() (any, error) {\n"+body+`panic("")}`)
		if one != nil && two != nil {
			t.Errorf("%s: %v, in\n%s", page, two, snippet[0])
		}
	})
}

// typeCheck overlooks soft errors, such as a variable that is not used.
func typeCheck(imports types.Importer, source string) error {
	fset := token.NewFileSet()
	file, err := parser.ParseFile(fset, "", source, parser.SkipObjectResolution)
	if err != nil {
		return err
	}
	config := types.Config{Importer: imports, Error: func(found error) {
		if e, ok := errors.AsType[types.Error](found); !ok || !e.Soft {
			err = errors.Join(err, found)
		}
	}}
	_, _ = config.Check("given", fset, []*ast.File{file}, nil) // Its error may be a soft one.
	return err
}

// exportsOf has the go command compile the packages that a file imports.
func exportsOf(t *testing.T, source string) types.Importer {
	t.Helper()
	file, err := parser.ParseFile(token.NewFileSet(), "", source, parser.ImportsOnly)
	if err != nil {
		t.Fatal(err)
	}
	list := exec.CommandContext(t.Context(), "go", "list", "-export", "-f", "{{.ImportPath}} {{.Export}}")
	for _, spec := range file.Imports {
		list.Args = append(list.Args, strings.Trim(spec.Path.Value, `"`))
	}
	list.Stderr = t.Output()
	out, err := list.Output()
	if err != nil {
		t.Fatalf("go list: %v", err)
	}
	exports := map[string]string{}
	for line := range strings.Lines(string(out)) {
		path, export, _ := strings.Cut(strings.TrimSpace(line), " ")
		exports[path] = export
	}
	return importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
}
