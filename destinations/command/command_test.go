package command_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/destinations"
	"github.com/cmsgate/cmsgate/destinations/command"
	"github.com/cmsgate/cmsgate/destinations/destinationtest"
	"github.com/cmsgate/cmsgate/internal/testserver"
)

func script(text string) string { return fmt.Sprintf("command: [sh, -c, %q]", text) }

// newCommand keeps the command's lock file out of the machine's own TMPDIR.
func newCommand(t *testing.T, keys string) destinationtest.Subject {
	t.Helper()
	t.Setenv("TMPDIR", t.TempDir())
	return destinationtest.New(t, command.Type, keys)
}

func TestContract(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	destinationtest.Run(t, command.Type, func(_ *testing.T, behaviour destinationtest.Behaviour) string {
		return "env: {TOKEN: " + destinationtest.Secret + "}\n" + map[destinationtest.Behaviour]string{
			destinationtest.Accepts:     "command: 'true'",
			destinationtest.Echoes:      script("echo $TOKEN; exit 1"),
			destinationtest.Hangs:       "command: [sleep, 600]",
			destinationtest.Unreachable: "command: [no-such-program, " + destinationtest.Secret + "]",
		}[behaviour]
	})
}

func TestSummaryIsOnStandardInput(t *testing.T) {
	summary, err := json.Marshal(destinationtest.Summary())
	require.NoError(t, err)
	assert.Equal(t, "requested (exit status 0): "+string(summary), newCommand(t, "command: cat").Call(t.Context()).Detail)
}

func TestArgumentsMeetNoShell(t *testing.T) {
	outcome := newCommand(t, `command: [printf, "%s|", "a b", "$(id); *", ""]`).Call(t.Context())
	assert.Equal(t, "requested (exit status 0): a b|$(id); *||", outcome.Detail)
}

func TestEnvironmentIsAnAllowList(t *testing.T) {
	t.Setenv("WILLO_SECRET", "hidden")
	t.Setenv("TZ", "UTC")
	detail := newCommand(t, "command: env\nenv: {Mode: live}").Call(t.Context()).Detail
	assert.Contains(t, detail, "Mode=live")
	assert.Contains(t, detail, "TZ=UTC")
	assert.NotContains(t, detail, "WILLO_SECRET")
}

func TestProgramAndDirectory(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(dir, "bin"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "bin", "build"), []byte("#!/bin/sh\necho *\n"), 0o700))
	for _, keys := range []string{"command: ./bin/build", "command: build\nenv: {PATH: bin}"} {
		assert.Equal(t, "requested (exit status 0): bin", newCommand(t, keys+"\ndir: "+dir).Call(t.Context()).Detail)
	}
	assert.Contains(t, newCommand(t, "command: env\ndir: missing").Call(t.Context()).Detail, "dir: ")
}

func TestFailureKeepsTheTailOfItsOutput(t *testing.T) {
	outcome := newCommand(t, script("seq 200000; echo out of memory >&2; exit 3")).Call(t.Context())
	assert.Equal(t, destinations.Refused, outcome.Status)
	assert.True(t, outcome.Ran)
	assert.False(t, newCommand(t, "command: ./missing").Call(t.Context()).Ran)
	assert.Regexp(t, `(?s)^exit status 3: ….*\n200000\nout of memory$`, outcome.Detail)
	assert.Less(t, len(outcome.Detail), 2000)
}

func TestTailNeverShowsPartOfASecret(t *testing.T) {
	keys := script("for n in $(seq 3000); do printf $TOKEN; done") + "\nenv: {TOKEN: " + destinationtest.Secret + "}"
	assert.Regexp(t, `^requested \(exit status 0\): …[\[\]secrt]+$`, newCommand(t, keys).Call(t.Context()).Detail)
}

func TestNeverOverlapsItself(t *testing.T) {
	subject := newCommand(t, script("mkdir running && sleep 0.05 && rmdir running"))
	// A reload, or another worker, has a target of its own.
	other, err := command.Type.New(subject.Config)
	require.NoError(t, err)
	var calls sync.WaitGroup
	for _, trigger := range []destinations.Trigger{subject.Trigger, subject.Trigger, other.Trigger, other.Trigger} {
		calls.Go(func() {
			outcome := trigger.Fire(t.Context(), destinationtest.Summary())
			assert.Equal(t, destinations.Done, outcome.Status, outcome.Detail)
		})
	}
	calls.Wait()
}

// family is a command whose children hold a FIFO open for as long as they live.
type family struct{ fifo string }

func newFamily(t *testing.T) family {
	t.Helper()
	fifo := filepath.Join(t.TempDir(), "alive")
	require.NoError(t, syscall.Mkfifo(fifo, 0o600))
	return family{fifo}
}

func (f family) keys(then string) string {
	return script("trap '' TERM; exec 3>" + f.fifo + "; (sleep 900 & wait) & echo >&3; " + then)
}

// endsAfter waits for the children to start, calls stop, and returns when all are gone.
func (f family) endsAfter(t *testing.T, stop func()) {
	t.Helper()
	alive, err := os.Open(f.fifo)
	require.NoError(t, err)
	defer alive.Close()
	_, err = alive.Read(make([]byte, 1))
	require.NoError(t, err)
	stop()
	require.NoError(t, alive.SetReadDeadline(time.Now().Add(time.Minute)))
	_, err = io.ReadAll(alive)
	require.NoError(t, err, "a child is still running")
}

func TestNoChildOutlivesTheCall(t *testing.T) {
	for then, want := range map[string]destinations.Status{"wait": destinations.Doubtful, "exit 0": destinations.Done} {
		family := newFamily(t)
		subject := newCommand(t, family.keys(then))
		ctx, cancel := context.WithCancel(t.Context())
		outcome := make(chan destinations.Outcome)
		go func() { outcome <- subject.Call(ctx) }()
		family.endsAfter(t, func() {
			if want != destinations.Done {
				cancel()
			}
		})
		assert.Equal(t, want, (<-outcome).Status)
		cancel()
	}
}

func TestNoChildOutlivesAKilledGateway(t *testing.T) {
	const fifoVariable = "CMSGATE_TEST_FIFO"
	if fifo := os.Getenv(fifoVariable); fifo != "" {
		t.Fatal(newCommand(t, family{fifo}.keys("wait")).Call(t.Context()))
	}
	family := newFamily(t)
	gateway := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	gateway.Env = append(os.Environ(), fifoVariable+"="+family.fifo, "TMPDIR="+t.TempDir())
	family.endsAfter(t, testserver.Start(t, gateway).Kill)
}

func TestBadKeys(t *testing.T) {
	for keys, want := range map[string]string{
		"command: npm run build":         "runs with no shell",
		"command: /srv/build.sh --prod":  "runs with no shell",
		"command: []":                    "is empty",
		"command: env\nenv: {A=b: text}": "write NAME: value",
	} {
		_, err := destinationtest.Parse(t, command.Type, keys)
		assert.ErrorContains(t, err, want, keys)
	}
}
