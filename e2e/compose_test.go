package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/internal/harness"
	"github.com/cmsgate/cmsgate/internal/testserver"
)

// composeService is the part of `docker-compose config` that the tests read.
type composeService struct {
	Command     []string
	Environment map[string]string
	StopGrace   string `json:"stop_grace_period"`
	Ports       []struct {
		HostIP string `json:"host_ip"`
		Target int
	}
	Volumes []struct{ Type, Source, Target string }
}

// composeProject copies the compose file and its config beside an env file, and resolves them.
func composeProject(t *testing.T, env string) (map[string]composeService, error) {
	t.Helper()
	root, dir := testserver.Root(t), t.TempDir()
	require.NoError(t, os.CopyFS(filepath.Join(dir, "packaging"), os.DirFS(filepath.Join(root, "packaging"))))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "docker-compose.yml"), []byte(textOf(t, root, "docker-compose.yml")), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, ".env"), []byte(env), 0o600))
	var problems strings.Builder
	cmd := exec.CommandContext(t.Context(), testserver.Program(t, "docker-compose"), "--profile", "search", "config", "--format", "json")
	cmd.Dir, cmd.Env, cmd.Stderr = dir, []string{"HOME=" + dir}, &problems
	output, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%w: %s", err, &problems)
	}
	var project struct{ Services map[string]composeService }
	require.NoError(t, json.Unmarshal(output, &project))
	return project.Services, nil
}

func textOf(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return string(text)
}

func TestComposeHasNoDefaultPasswordAndPublishesOnlyTheWebhookPort(t *testing.T) {
	t.Parallel()
	_, err := composeProject(t, "")
	require.ErrorContains(t, err, "REDIS_PASSWORD")

	services, err := composeProject(t, "REDIS_PASSWORD=invented")
	require.NoError(t, err)
	for name, service := range services {
		for _, port := range service.Ports {
			assert.Equal(t, name == "gateway" && port.Target == 8080, port.HostIP != "127.0.0.1", "%s's port %d", name, port.Target)
		}
	}
	assert.Empty(t, services["meilisearch"].Environment["MEILI_MASTER_KEY"])
	assert.Equal(t, "production", services["meilisearch"].Environment["MEILI_ENV"])
	for _, name := range []string{"gateway", "worker"} {
		grace, err := time.ParseDuration(services[name].StopGrace)
		require.NoError(t, err)
		assert.Greater(t, grace, 13*time.Second)
	}
}

// No container engine is needed: each service's own command and environment
// run as a local process, with its addresses and mounts moved to this machine.
func TestComposeServicesDeliverEndToEnd(t *testing.T) {
	t.Parallel()
	const searchKey = "an-invented-search-key-0123"
	receiver := harness.NewReceiver(t)
	services, err := composeProject(t, fmt.Sprintf("REDIS_PASSWORD=invented\nMEILI_KEY=%s\nWILLO_SECRET=%s\nHOOK_URL=%s\n", searchKey, harness.WilloSecret, receiver.URL))
	require.NoError(t, err)

	public, redis, search := testserver.FreeAddress(t), testserver.FreeAddress(t), testserver.FreeAddress(t)
	moves := []string{"0.0.0.0:8080", public, "0.0.0.0:8081", testserver.FreeAddress(t), "redis:6379", redis, "0.0.0.0:7700", search, "meilisearch:7700", search}
	for _, volume := range services["gateway"].Volumes {
		if volume.Type == "volume" {
			volume.Source = t.TempDir()
		} else {
			withSearch := strings.Replace(textOf(t, volume.Source, "cmsgate.yaml"), "# search:", "search:", 1)
			require.NoError(t, os.WriteFile(filepath.Join(volume.Source, "cmsgate.yaml"), []byte(withSearch), 0o600))
		}
		moves = append(moves, volume.Target, volume.Source)
	}
	dockerfile := textOf(t, testserver.Root(t), "Dockerfile")
	command := func(service, program string, args ...string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), program, args...)
		cmd.Dir, cmd.Env = t.TempDir(), regexp.MustCompile(`CMSGATE_\w+=\S+`).FindAllString(dockerfile, -1)
		for name, value := range services[service].Environment {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
		for n := range cmd.Env {
			cmd.Env[n] = strings.NewReplacer(moves...).Replace(cmd.Env[n])
		}
		return cmd
	}
	check := regexp.MustCompile(`HEALTHCHECK .* CMD \["cmsgate", "(\w+)"\]`).FindStringSubmatch(dockerfile)[1]
	healthy := func() bool { return command("gateway", harness.Binary(t), check).Run() == nil }

	host, port, _ := net.SplitHostPort(redis)
	redisCommand := slices.Concat(services["redis"].Command, []string{"--bind", host, "--port", port})
	testserver.Start(t, command("redis", testserver.Program(t, redisCommand[0]), redisCommand[1:]...)).AwaitListening(t, redis)
	testserver.Start(t, command("meilisearch", testserver.Program(t, "meilisearch"))).AwaitListening(t, search)
	for range 2 {
		testserver.Start(t, command("worker", harness.Binary(t), services["worker"].Command...))
	}
	gateway := testserver.Start(t, command("gateway", harness.Binary(t), services["gateway"].Command...))
	gateway.Await(t, "the health check", healthy)

	output, err := command("gateway", harness.Binary(t), "send", "blog", "--title", "Composed").CombinedOutput()
	require.NoError(t, err, "%s", output)
	assert.Equal(t, "Composed", receiver.AwaitTaken(1)[0].Event.Item.Title)
	gateway.Await(t, "the document", func() bool {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+search+"/indexes/site/documents", nil)
		require.NoError(t, err)
		request.Header.Set("Authorization", "Bearer "+searchKey)
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		return strings.Contains(string(body), "Composed")
	})
	assert.NotContains(t, gateway.Output(), "evict")

	gateway.Signal(syscall.SIGTERM)
	assert.Zero(t, gateway.ExitCode())
	assert.False(t, healthy())
}
