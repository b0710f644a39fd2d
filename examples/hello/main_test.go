package main

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/leasehub/leasehub/azurite/azuritetest"
)

func TestTheProgramInTheREADMERuns(t *testing.T) {
	program, err := os.ReadFile("main.go")
	if err != nil {
		t.Fatal(err)
	}
	if readme, err := os.ReadFile("../../README.md"); err != nil || !strings.Contains(string(readme), "```go\n"+string(program)+"```") {
		t.Errorf("the README does not show main.go as it is: %v", err)
	}
	if lines := strings.Count(string(program), "\n"); lines >= 50 {
		t.Errorf("it has %d lines, which is too many for a first screen", lines)
	}

	run := exec.CommandContext(t.Context(), "go", "run", ".")
	run.Env = append(os.Environ(), "AZURE_STORAGE_CONNECTION_STRING="+azuritetest.Start(t).ConnectionString())
	var logged strings.Builder
	run.Stderr = &logged
	if out, err := run.Output(); err != nil || string(out) != "Hello, world\n" || strings.Contains(logged.String(), " INFO ") {
		t.Errorf("it printed %q and logged %q: %v", out, &logged, err)
	}
}
