package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cmsgate/cmsgate/adapters"
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/internal/harness"
	"github.com/cmsgate/cmsgate/internal/testserver"
	"github.com/cmsgate/cmsgate/operate"
)

// verb runs a verb with --json, requires an exit code, and returns what it printed.
func verb[Out any](t *testing.T, g *harness.Gateway, code int, args ...string) (out Out) {
	t.Helper()
	result := g.Run(append(args, "--json")...)
	require.Equal(t, code, result.Code, "%s%s", result.Stdout, result.Stderr)
	require.NoError(t, json.Unmarshal([]byte(result.Stdout), &out), result.Stderr)
	return out
}

func callAdmin(t *testing.T, g *harness.Gateway, method, path, token, body string) (int, string) {
	t.Helper()
	return callWithToken(t, method, "http://"+g.AdminAddress+path, token, body)
}

func callWithToken(t *testing.T, method, address, token, body string) (int, string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, address, strings.NewReader(body))
	require.NoError(t, err)
	request.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}}
	reply, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	require.NoError(t, err)
	return reply.StatusCode, string(text)
}

// awaitAdmin polls a route of the API until its answer satisfies a condition.
func awaitAdmin[Out any](t *testing.T, g *harness.Gateway, path string, satisfied func(Out) bool) (out Out) {
	t.Helper()
	g.Await(t, "an answer of "+path, func() bool {
		code, text := callAdmin(t, g, http.MethodGet, "/api/v1"+path, harness.AdminToken, "")
		require.Equal(t, http.StatusOK, code, text)
		out = *new(Out)
		require.NoError(t, json.Unmarshal([]byte(text), &out))
		return satisfied(out)
	})
	return out
}

// awaitWork waits until the first destination has no backlog, and so many dead letters.
func awaitWork(t *testing.T, g *harness.Gateway, dead int64) {
	t.Helper()
	awaitAdmin(t, g, "/status", func(s operate.Status) bool {
		return s.Destinations[0].Backlog == 0 && s.Destinations[0].DeadLetters == dead
	})
}

func answering(status int) func(harness.Call, *http.Request) int {
	return func(harness.Call, *http.Request) int { return status }
}

func titled(id int, title string) adapters.Sample {
	return adapters.Sample{Item: event.Item{ID: fmt.Sprint(id), Title: title}}
}

func TestAdminRoutesMatchTheirDocumentAndNeedTheToken(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.InProcess, harness.BothSources)
	_, text := callAdmin(t, g, http.MethodGet, "/api/v1/openapi.json", harness.AdminToken, "")
	var document struct {
		Paths map[string]map[string]struct{ Summary string }
	}
	require.NoError(t, json.Unmarshal([]byte(text), &document))
	manual, err := os.ReadFile(filepath.Join(testserver.Root(t), "docs", "admin.md"))
	require.NoError(t, err)

	var described, inManual []string
	for path, operations := range document.Paths {
		for method, operation := range operations {
			method = strings.ToUpper(method)
			described = append(described, method+" "+path)
			assert.NotEmpty(t, operation.Summary, path)
			address := regexp.MustCompile(`\{\w+\}`).ReplaceAllString(path, "1")
			for _, token := range []string{"", "wrong", harness.AdminToken[1:]} {
				code, _ := callAdmin(t, g, method, address, token, "{}")
				assert.Equal(t, http.StatusUnauthorized, code, path)
			}
			code, reply := callAdmin(t, g, method, address, harness.AdminToken, "{}")
			assert.NotContains(t, reply, "no such route", path)
			assert.NotContains(t, []int{http.StatusUnauthorized, http.StatusInternalServerError}, code, path)
		}
	}
	for _, row := range regexp.MustCompile("(?m)^\\| `((?:GET|POST|DELETE) /\\S+)` \\|").FindAllStringSubmatch(string(manual), -1) {
		inManual = append(inManual, row[1])
	}
	assert.ElementsMatch(t, described, inManual)
	code, reply := callAdmin(t, g, http.MethodGet, "/api/v1/nothing", harness.AdminToken, "")
	assert.Equal(t, http.StatusNotFound, code)
	assert.Contains(t, reply, "no such route")
}

func TestAdminTokenIsGeneratedOnceAndCommandsFindAnyPort(t *testing.T) {
	t.Parallel()
	g := harness.New(t, harness.InProcess, "")
	g.WriteFile("cmsgate.yaml", "listen: 127.0.0.1:0\nadmin: {listen: \"127.0.0.1:0\"}\nenv_file: .env\n"+harness.BothSources)
	g.Serve()
	path := filepath.Join(g.Dir, "data", "admin.token")
	first, err := os.ReadFile(path)
	require.NoError(t, err)
	info, err := os.Stat(path)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode().Perm())
	assert.NotContains(t, g.Output(), strings.TrimSpace(string(first)))
	assert.True(t, verb[operate.Status](t, g, 0, "status").Serving)

	g.Kill()
	assert.False(t, verb[operate.Status](t, g, 2, "status").Serving, "the address that was left behind is not used")
	assert.Contains(t, g.Run("events", "--follow").Stderr, "not running")
	g.Serve()
	assert.True(t, verb[operate.Status](t, g, 0, "status").Serving)
	second, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, first, second)
}

func TestAdminPauseHoldsWorkAcrossRestartsAndResumeEndsA410(t *testing.T) {
	t.Parallel()
	receiver := harness.NewReceiver(t)
	g := harness.New(t, harness.InProcess, webhookConfig(receiver.URL, "5s"))
	assert.Equal(t, "hook is paused\n", g.Run("pause", "HOOK").Stdout)
	g.Serve()
	g.Willo("blog").Deliver(titled(1, "One"))
	hook := verb[operate.Status](t, g, 0, "status").Destinations[0]
	assert.Equal(t, operate.Paused, hook.Health)
	assert.EqualValues(t, 1, hook.Backlog)
	assert.Positive(t, hook.LagSeconds)
	code, _ := callAdmin(t, g, http.MethodGet, "/readyz?max_lag=1ms", harness.AdminToken, "")
	assert.Equal(t, http.StatusOK, code, "a pause is a choice")
	assert.Empty(t, receiver.Calls())

	receiver.Answer(answering(http.StatusGone))
	verb[operate.Switched](t, g, 0, "resume", "--all")
	awaitAdmin(t, g, "/status", func(s operate.Status) bool { return s.Destinations[0].Health == operate.Disabled })
	code, reply := callAdmin(t, g, http.MethodGet, "/readyz?max_lag=1ms", harness.AdminToken, "")
	assert.Equal(t, http.StatusServiceUnavailable, code)
	assert.Contains(t, reply, "has a job that has waited")

	receiver.Answer(nil)
	verb[operate.Switched](t, g, 0, "resume", "hook")
	awaitWork(t, g, 0)
	_, metrics := callAdmin(t, g, http.MethodGet, "/metrics", harness.AdminToken, "")
	for _, line := range []string{
		`cmsgate_deliveries_total{source="blog",verdict="accepted"} 1`, `cmsgate_attempts_total{destination="hook",status="gone"} 1`,
		`cmsgate_backlog_jobs{destination="hook"} 0`, `cmsgate_destination_health{destination="hook",health="healthy"} 1`,
	} {
		assert.Contains(t, metrics, line)
	}
	unknown := g.Run("pause", "hok")
	assert.Equal(t, 3, unknown.Code)
	assert.Contains(t, unknown.Stderr, `did you mean "hook"`)
	assert.Equal(t, 1, g.Run("pause").Code)
}

func TestAdminStatusNamesAMissingWorker(t *testing.T) {
	t.Parallel()
	g := harness.New(t, harness.Asynq, webhookConfig(harness.NewReceiver(t).URL, "5s"))
	g.Serve()
	g.Willo("blog").Deliver(titled(1, "One"))
	awaitAdmin(t, g, "/status", func(s operate.Status) bool { return s.Destinations[0].Health == operate.Stalled })
	assert.Contains(t, g.Run("status").Stdout, "no worker took the task")
}

func TestAdminEventsFilterFollowAndSpareTheTerminal(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, harness.InProcess, harness.BothSources)
	blog := g.Willo("blog")
	follow := testserver.Start(t, harness.Command(t, g.Dir, "events", "--follow"))
	blog.Deliver(titled(1, "Red \x1b[31m\u009b2J\u202e\tpost\r\n100%"))
	blog.Deliver(adapters.Sample{Type: event.Ping})
	g.Agility("site").Deliver(change(event.Saved, 2, time.Now()))
	_, err := blog.PostSigned(t.Context(), adapters.Request{Header: http.Header{}, Body: []byte("{}")})
	require.NoError(t, err)

	follow.Await(t, "all four", func() bool {
		return strings.Contains(follow.Output(), "content.saved") && strings.Contains(follow.Output(), "refused with 401")
	})
	follow.Signal(syscall.SIGINT)
	assert.Zero(t, follow.ExitCode())
	assert.Equal(t, 4, strings.Count(follow.Output(), "\n"))
	for _, output := range []string{follow.Output(), g.Run("events").Stdout, g.Run("events", "--json").Stdout, g.Run("why", "1").Stdout} {
		assert.Contains(t, output, `Red \u001b[31m\u009b2J\u202e`)
		assert.False(t, strings.ContainsAny(output, "\x1b\u009b\u202e\r\t"))
	}

	for filter, want := range map[string]int{
		"--type PING": 1, "--source site": 1, "--verdict accepted": 3, "--verdict stale": 0, "--since 1h": 3, "--limit 2": 2, "rED": 1, "%": 1, "_red": 0,
	} {
		assert.Len(t, verb[operate.EventPage](t, g, 0, append([]string{"events"}, strings.Fields(filter)...)...).Events, want, filter)
	}
	assert.Contains(t, g.Run("events", "--type", "pong").Stderr, `did you mean "ping"`)
	assert.Equal(t, operate.Refusing, verb[operate.Status](t, g, 2, "status").Sources[0].Health)
	assert.Contains(t, g.Run("__complete", "events", "--source", "").Stdout, "site\tagility")
}
