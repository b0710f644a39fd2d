package main

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/leasehub/leasehub/azurite/azuritetest"
	"github.com/leasehub/leasehub/taskhub"
	"github.com/leasehub/leasehub/taskhub/automation"
	"github.com/leasehub/leasehub/worker"
)

const onboardingFile = "../../examples/onboarding/onboarding.yaml"

func writeFile(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// wantAutomation runs "leasehub automation", and looks for words in its output if it
// is to succeed, and otherwise in its error.
func wantAutomation(t *testing.T, status int, words string, args ...string) (stdout string) {
	t.Helper()
	got, stdout, stderr := execute(t, append([]string{"automation"}, args...)...)
	if got != status || !strings.Contains([]string{stdout, stderr}[status], words) {
		t.Errorf("%q gave status %d, output %q and error %q; want %d and %q", args, got, stdout, stderr, status, words)
	}
	return stdout
}

func TestValidateAndGraphNeedNoAccount(t *testing.T) {
	t.Setenv(connectionStringVariable, "")
	t.Setenv(accountVariable, "")
	wantAutomation(t, 0, `template "onboarding" is valid`, "validate", onboardingFile)
	wantAutomation(t, 0, `"valid": true`, "validate", "--json", onboardingFile)
	wantAutomation(t, 0, "flowchart TD\n", "graph", onboardingFile)
	wantAutomation(t, 0, automation.Schema(), "schema")

	wantAutomation(t, 1, "pass --hub", "publish", onboardingFile)
	wantAutomation(t, 1, connectionStringVariable, "publish", "--hub", "crm", onboardingFile)
	wantAutomation(t, 1, "pass one", "start", "a", "--hub", "crm", "--account", "a", "--connection-string", "b")
	wantAutomation(t, 1, "--input is not JSON", "start", "a", "--hub", "crm", "--input", "lead.json")
	wantAutomation(t, 1, "absent.yaml", "validate", "absent.yaml")
	wantAutomation(t, 1, "larger than 1 MiB", "graph", writeFile(t, "large.yaml", strings.Repeat("#", 3<<20)))
	wantAutomation(t, 1, `unknown command "validat"`, "validat")
}

func TestValidateListsProblemsByFileLineAndColumn(t *testing.T) {
	path := writeFile(t, "bad.yaml", "name: bad\nsteps:\n  - {id: a, sleep: soon, next: b}\n")
	wantAutomation(t, 1, "2 problems:\n"+path+":3:20: sleep must be a duration", "validate", path)

	var verdict struct{ Problems []automation.Problem }
	check(t, json.Unmarshal([]byte(wantAutomation(t, 1, path+":3:32: there is no step", "validate", "--json", path)), &verdict))
	if len(verdict.Problems) != 2 || verdict.Problems[1].Column != 32 {
		t.Errorf("got %+v", verdict)
	}
}

func TestATemplateIsPublishedStartedAndReadFromTheCommandLine(t *testing.T) {
	account := azuritetest.Start(t).ConnectionString()
	t.Setenv(connectionStringVariable, account)
	path := writeFile(t, "greet.yaml", `{name: greet, steps: [{id: a, action: echo, with: "Hi ${ name }", save: said}]}`)
	wantAutomation(t, 1, "check the hub's name", "publish", path, "--hub", "crm")

	hub, err := taskhub.Open(t.Context(), "crm", taskhub.ConnectionString(account), taskhub.Partitions(1))
	check(t, err)
	defer hub.Close()
	wantAutomation(t, 1, path+`:1:39: no worker has registered the action "echo"`, "publish", path, "--hub", "crm")
	wantAutomation(t, 1, path+`:1:39: no worker has registered the action "echo"`, "validate", path, "--hub", "crm")

	w, err := worker.New(hub, worker.Config{}, automation.Handle(automation.Action("echo", func(_ context.Context, s string) (string, error) { return s, nil })))
	check(t, err)
	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan error)
	go func() { stopped <- w.Run(ctx) }()
	defer func() {
		stop()
		check(t, <-stopped)
	}()
	<-w.Ready()

	wantAutomation(t, 0, "is valid", "validate", path, "--hub", "crm")
	wantAutomation(t, 0, "flowchart", "graph", path, "--hub", "crm")
	wantAutomation(t, 0, `published "greet" as version 1`, "publish", path, "--hub", "crm")
	wantAutomation(t, 0, `"new": false`, "publish", path, "--hub", "crm", "--json")
	id := strings.TrimSpace(wantAutomation(t, 0, "", "start", "greet", "--hub", "crm", "--input", "@"+writeFile(t, "in.json", "\ufeff{\"name\": \"Zoë\"}\r\n")))
	if got, err := automation.Attach(hub, "greet", id).Wait(ctx); err != nil || string(got["said"]) != `"Hi Zoë"` {
		t.Errorf("got %s, %v", got, err)
	}

	wantAutomation(t, 1, `did you mean "greet"?`, "start", "gret", "--hub", "crm")
	wantAutomation(t, 0, `"said":"Hi Al"`, "start", "greet", `{"name": "Al"}`, "--hub", "crm", "--tag", "vip", "--wait")

	t.Setenv(connectionStringVariable, "the flag wins")
	on := func(args ...string) []string { return append(args, "--hub", "crm", "--connection-string", account) }
	wantAutomation(t, 0, `"id": "nameless"`, on("start", "greet", "--id", "nameless", "--json")...)
	if _, err := automation.Attach(hub, "greet", "nameless").Wait(ctx); err == nil {
		t.Error("it completed without a name")
	}
	wantAutomation(t, 0, "a: failed ${ name }: name is missing", on("log", "nameless")...)
	wantAutomation(t, 0, "to complete", on("complete", "nameless")...)
	wantAutomation(t, 1, "already finished", on("complete", id)...)
}
