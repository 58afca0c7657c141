package main

import (
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const repository = "../.."

var (
	configBlock = regexp.MustCompile("(?ms)^ *```yaml\n( *# cmsgate\\.yaml.*?)^ *```")
	variable    = regexp.MustCompile(`\$\{(\w+)\}`)
	envFile     = regexp.MustCompile(`(?m)^env_file: *(\S+)`)

	codeBlock     = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	codeSpan      = regexp.MustCompile("`[^`\n]*`")
	link          = regexp.MustCompile(`(?:\]\(|(?:src|href)=")([^)"\s]+)`)
	heading       = regexp.MustCompile(`(?m)^#+ (.+)$`)
	notInAnAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
)

func eachPage(t *testing.T, check func(t *testing.T, path, text string)) {
	t.Helper()
	for _, pattern := range []string{"*.md", "docs/*.md"} {
		paths, err := filepath.Glob(filepath.Join(repository, pattern))
		require.NoError(t, err)
		require.NotEmpty(t, paths)
		for _, path := range paths {
			t.Run(filepath.Base(path), func(t *testing.T) { check(t, path, textOf(t, path)) })
		}
	}
}

func textOf(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

func plausibleValue(name string) string {
	switch {
	case name == "REDIS_URL":
		return "redis://127.0.0.1:6379"
	case strings.HasSuffix(name, "_URL"), strings.HasSuffix(name, "_HOOK"):
		return "https://hooks.example.com/an-invented-path"
	case strings.HasPrefix(name, "WILLO"):
		return "willo_whs_an-invented-secret"
	case strings.HasSuffix(name, "_SECRET"):
		return "whsec_YW4taW52ZW50ZWQtMzItYnl0ZS1leGFtcGxlLWtleSE="
	default:
		return "an-invented-token-0123456789-0123456789"
	}
}

func TestEveryConfigInTheDocsLoads(t *testing.T) {
	loaded := 0
	eachPage(t, func(t *testing.T, _, text string) {
		t.Helper()
		for _, block := range configBlock.FindAllStringSubmatch(text, -1) {
			dir, yaml := t.TempDir(), block[1]
			for _, reference := range variable.FindAllStringSubmatch(yaml, -1) {
				t.Setenv(reference[1], plausibleValue(reference[1]))
			}
			file := envFile.FindStringSubmatch(yaml)
			if file != nil {
				require.NoError(t, os.WriteFile(filepath.Join(dir, file[1]), nil, 0o600))
			}
			require.NoError(t, os.WriteFile(filepath.Join(dir, "cmsgate.yaml"), []byte(yaml), 0o600))
			_, err := registry.Load(filepath.Join(dir, "cmsgate.yaml"))
			assert.NoError(t, err)
			loaded++
		}
	})
	assert.NotZero(t, loaded)
}

// The units give the process no variables, so only that file can.
func TestTheServerConfigNamesThePackagesEnvFile(t *testing.T) {
	documented := configBlock.FindString(textOf(t, filepath.Join(repository, "docs", "operations.md")))
	packaged := textOf(t, filepath.Join(repository, "packaging", "deb", "cmsgate.yaml"))
	assert.Equal(t, envFile.FindStringSubmatch(packaged), envFile.FindStringSubmatch(documented))
}

func TestEveryRelativeLinkInTheDocsResolves(t *testing.T) {
	eachPage(t, func(t *testing.T, path, text string) {
		t.Helper()
		prose := codeSpan.ReplaceAllString(codeBlock.ReplaceAllString(text, ""), "")
		for _, found := range link.FindAllStringSubmatch(prose, -1) {
			address, err := url.Parse(found[1])
			if !assert.NoError(t, err) || address.IsAbs() {
				continue
			}
			target := path
			if address.Path != "" {
				target = filepath.Join(filepath.Dir(path), address.Path)
			}
			if _, err := os.Stat(target); assert.NoError(t, err) && address.Fragment != "" {
				assert.Contains(t, anchorsIn(textOf(t, target)), address.Fragment, found[1])
			}
		}
	})
}

// anchorsIn names a page's headings as GitHub does.
func anchorsIn(page string) (anchors []string) {
	seen := map[string]int{}
	for _, found := range heading.FindAllStringSubmatch(codeBlock.ReplaceAllString(page, ""), -1) {
		anchor := strings.ReplaceAll(notInAnAnchor.ReplaceAllString(strings.ToLower(found[1]), ""), " ", "-")
		if seen[anchor]++; seen[anchor] > 1 {
			anchor += "-" + strconv.Itoa(seen[anchor]-1)
		}
		anchors = append(anchors, anchor)
	}
	return anchors
}
