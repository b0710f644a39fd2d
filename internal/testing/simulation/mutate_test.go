//go:build mutants

package simulation

import (
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	gotoken "go/token"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// mutantVariable names the safeguard that a program of mutants is to do without.
const mutantVariable = "LEASEHUB_TEST_WITHOUT"

// control runs an unchanged copy of each function that has a mutant. Unless that passes, a
// mutant's failure proves nothing.
var control = mutant{without: "nothing"}

// compileMutants builds a package's tests with all the mutants in one program, since compiling
// each would take far longer than catching it. It uses an overlay, so the tree is never changed.
func compileMutants(t *testing.T, dir string) (run func(*testing.T, mutant, ...string) (output string)) {
	byFile := map[string][]mutant{}
	for _, m := range slices.AppendSeq(slices.Clone(mutants), maps.Values(stagedMutants)) {
		byFile[m.file] = append(byFile[m.file], m)
	}
	replace := map[string]string{}
	for file, all := range byFile {
		path, err := filepath.Abs(filepath.Join("..", "..", file))
		noError(t, err)
		slices.SortFunc(all, func(a, b mutant) int { return strings.Compare(a.without, b.without) }) // For the build cache.
		name, source := mutate(t, path, all)
		replace[path] = writeTemp(t, source)
		replace[filepath.Join(filepath.Dir(path), "without.go")] = writeTemp(t,
			fmt.Sprintf(`package %s; import "os"; var safeguardTakenOut = os.Getenv(%q)`, name, mutantVariable))
	}
	overlay, err := json.Marshal(struct{ Replace map[string]string }{replace})
	noError(t, err)
	program := filepath.Join(t.TempDir(), "mutants.exe")
	build := exec.CommandContext(t.Context(), "go", "test", "-c", "-o", program, "-ldflags=-s", "-overlay", writeTemp(t, string(overlay)), "-vet=off", dir)
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return func(t *testing.T, m mutant, args ...string) string {
		cmd := exec.CommandContext(t.Context(), program, args...)
		cmd.Dir = dir
		cmd.Env = append(os.Environ(), mutantVariable+"="+m.without, "TMPDIR="+t.TempDir()) // The traces go there.
		out, _ := cmd.CombinedOutput()                                                      // It is meant to fail.
		return string(out)
	}
}

// mutate returns a file's package and its new text. In that, a function with a safeguard begins
// by running a mutated copy of its body instead, if asked to.
func mutate(t *testing.T, path string, all []mutant) (pkg, text string) {
	data, err := os.ReadFile(path)
	noError(t, err)
	source, files := string(data), gotoken.NewFileSet()
	file, err := parser.ParseFile(files, path, source, parser.SkipObjectResolution)
	noError(t, err)
	at := files.File(file.Pos()).Offset
	text, placed := source, 0
	for _, decl := range slices.Backward(file.Decls) {
		f, ok := decl.(*ast.FuncDecl)
		if !ok {
			continue
		}
		open, body := at(f.Body.Pos())+1, source[at(f.Body.Pos()):at(f.Body.End())]
		for _, m := range all {
			if strings.Count(source, m.was) != 1 || !strings.Contains(body, m.was) {
				continue
			}
			for _, m := range []mutant{m, control} {
				mutated := strings.Replace(body, m.was, m.now, 1)
				instead := fmt.Sprintf("func() %s(); return", mutated)
				if r := f.Type.Results; r != nil {
					instead = fmt.Sprintf("return func() %s %s()", source[at(r.Pos()):at(r.End())], mutated)
				}
				text = fmt.Sprintf("%s if safeguardTakenOut == %q { %s };%s", text[:open], m.without, instead, text[open:])
			}
			placed++
		}
	}
	if placed != len(all) {
		t.Fatalf("the text of each of these must be in %s once, in a function: %q", path, all)
	}
	return file.Name.Name, text
}

func writeTemp(t *testing.T, text string) (path string) {
	path = filepath.Join(t.TempDir(), "file.go")
	noError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
