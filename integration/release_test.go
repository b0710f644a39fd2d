package integration

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

const firstRelease = "05709b5de5e96c2a44a014c1615f7829f9a83be8"

// releasedDepot builds the program in depot with the first release's library.
func releasedDepot(t *testing.T) spec {
	t.Helper()
	if exec.CommandContext(t.Context(), "git", "cat-file", "-e", firstRelease).Run() != nil {
		t.Skip("this copy of the source lacks the first release's commit; try git fetch --unshallow")
	}
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	archive, err := exec.CommandContext(t.Context(), "git", "-C", "..", "archive", "--format=zip", firstRelease).Output()
	check(err)
	source, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	check(err)
	root := t.TempDir()
	check(os.CopyFS(root, source))
	check(os.CopyFS(filepath.Join(root, "integration", "depot"), os.DirFS("depot")))
	// Today's dependencies are at hand, and the release's might need a download.
	for _, name := range []string{"go.mod", "go.sum"} {
		data, err := os.ReadFile(filepath.Join("..", name))
		check(err)
		check(os.WriteFile(filepath.Join(root, name), data, 0o600))
	}
	return spec{Released: true, program: buildDepot(t, root)}
}

func buildDepot(t *testing.T, root string) (program string) {
	t.Helper()
	program = filepath.Join(t.TempDir(), "depot.exe") // Windows needs the ending.
	if said, err := exec.CommandContext(t.Context(), "go", "-C", root, "build", "-buildvcs=false", "-ldflags=-s", "-o", program, "./integration/depot").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, said)
	}
	return program
}

// newFleetBy is [newFleet] with a hub that depot has created.
func newFleetBy(t *testing.T, depot spec, partitions int) *fleet {
	t.Helper()
	storage, hub := suiteAccount(t), newHubName()
	if err := createHub(t, depot, storage, hub, partitions); err != nil {
		t.Fatal(err)
	}
	return openFleet(t, storage, hub, partitions, defaultLease).deletedAtEnd()
}

// createHub has depot open a hub, which creates it if need be.
func createHub(t *testing.T, depot spec, storage, hub string, partitions int) error {
	encoded, err := json.Marshal(spec{Hub: hub, Storage: storage, Create: partitions})
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(t.Context(), depot.program)
	cmd.Env = append(os.Environ(), envSpec+"="+string(encoded))
	if said, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, said)
	}
	return nil
}
