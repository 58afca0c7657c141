// Package harness drives the built cmsgate binary as its users do, for
// end-to-end tests and benchmarks.
package harness

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"testing"

	"github.com/gofrs/flock"
	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/internal/testserver"
)

var built struct {
	sync.Mutex
	path string
}

// Binary builds cmsgate once, with the race detector if the test has it.
func Binary(tb testing.TB) string {
	tb.Helper()
	built.Lock()
	defer built.Unlock()
	if built.path != "" {
		return built.path
	}
	root := testserver.Root(tb)
	dir, args := filepath.Join(root, "bin", "test"), []string{"build"}
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		dir, args = dir+"-race", append(args, "-race")
	}
	require.NoError(tb, os.MkdirAll(dir, 0o755))
	// Test packages run side by side, and share the file.
	lock := flock.New(filepath.Join(dir, "lock"))
	require.NoError(tb, lock.Lock())
	defer lock.Close()
	path := filepath.Join(dir, "cmsgate")
	build := exec.CommandContext(tb.Context(), "go", append(args, "-o", path, "./cmd/cmsgate")...)
	build.Dir = root
	output, err := build.CombinedOutput()
	require.NoError(tb, err, "%s", output)
	built.path = path
	return path
}

// Result is how a command ended.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// Command prepares the binary to run in a folder.
func Command(tb testing.TB, dir string, args ...string) *exec.Cmd {
	tb.Helper()
	cmd := exec.CommandContext(tb.Context(), Binary(tb), args...)
	cmd.Dir = dir
	// A race in the binary ends it, and so fails the test.
	cmd.Env = append(os.Environ(), "GORACE=halt_on_error=1 atexit_sleep_ms=0")
	return cmd
}

// Run runs the binary in a folder, to its end.
func Run(tb testing.TB, dir string, args ...string) Result {
	tb.Helper()
	var stdout, stderr bytes.Buffer
	cmd := Command(tb, dir, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	require.NoError(tb, cmd.Start())
	_ = cmd.Wait() // The exit code is the result.
	return Result{Stdout: stdout.String(), Stderr: stderr.String(), Code: cmd.ProcessState.ExitCode()}
}
