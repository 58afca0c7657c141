package testserver

import (
	"io/fs"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// nobody is the user and group that OpenSearch runs as in place of root, which it refuses.
const nobody = 65534

// OpenSearch is a real single node with no authentication.
type OpenSearch struct {
	*Process
	Address string
}

// URL is the value for a destination's url.
func (o *OpenSearch) URL() string { return "http://" + o.Address }

// StartOpenSearch starts conda-forge's build. That is slow, so the test is
// skipped unless CI=true or CMSGATE_TEST_OPENSEARCH=1.
func StartOpenSearch(tb testing.TB) *OpenSearch {
	tb.Helper()
	if os.Getenv("CI") != "true" && os.Getenv("CMSGATE_TEST_OPENSEARCH") != "1" {
		tb.Skip("NOT RUN: set CMSGATE_TEST_OPENSEARCH=1 to test on a real OpenSearch")
	}
	home := copyOpenSearch(tb)
	server := &OpenSearch{Address: FreeAddress(tb)}
	host, port, err := net.SplitHostPort(server.Address)
	require.NoError(tb, err)
	cmd := exec.CommandContext(tb.Context(), filepath.Join(home, "bin", "opensearch"),
		"-Ediscovery.type=single-node", "-Enetwork.host="+host, "-Ehttp.port="+port, "-Etransport.port=0",
		"-Ecluster.routing.allocation.disk.threshold_enabled=false")
	cmd.Dir = home
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"),
		"OPENSEARCH_JAVA_HOME=" + filepath.Join(home, "jvm"),
		"OPENSEARCH_TMPDIR=" + filepath.Join(home, "tmp"),
		"OPENSEARCH_JAVA_OPTS=-Xms512m -Xmx512m -XX:TieredStopAtLevel=1",
	}
	if os.Geteuid() == 0 {
		require.NoError(tb, filepath.WalkDir(home, func(path string, _ fs.DirEntry, _ error) error {
			return os.Lchown(path, nobody, nobody)
		}))
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	server.Process = Start(tb, cmd)
	server.Await(tb, "a green cluster", func() bool {
		request, err := http.NewRequestWithContext(tb.Context(), http.MethodGet, server.URL()+"/_cluster/health?wait_for_status=green", nil)
		require.NoError(tb, err)
		response, err := http.DefaultClient.Do(request)
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
	return server
}

// copyOpenSearch returns a home of the server's own: it writes there, and
// another user may not be able to reach the checkout.
func copyOpenSearch(tb testing.TB) string {
	tb.Helper()
	script, err := filepath.EvalSymlinks(Program(tb, "opensearch"))
	require.NoError(tb, err)
	installed := filepath.Dir(filepath.Dir(script))
	// Not tb.TempDir, whose parent is closed to other users.
	home, err := os.MkdirTemp("", "opensearch")
	require.NoError(tb, err)
	tb.Cleanup(func() { require.NoError(tb, os.RemoveAll(home)) })
	for _, part := range []string{"agent", "bin", "config", "lib", "modules"} {
		require.NoError(tb, os.CopyFS(filepath.Join(home, part), os.DirFS(filepath.Join(installed, part))))
	}
	require.NoError(tb, os.CopyFS(filepath.Join(home, "jvm"), os.DirFS(filepath.Join(installed, "..", "..", "lib", "jvm"))))
	for _, empty := range []string{"logs", "plugins", "tmp"} {
		require.NoError(tb, os.Mkdir(filepath.Join(home, empty), 0o700))
	}
	return home
}
