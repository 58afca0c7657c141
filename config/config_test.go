package config_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/cmsgate/cmsgate/config"
)

var testCatalog = config.Catalog{
	Sources: map[string]config.Source{"cms": config.SourceDefaults()},
	Destinations: map[string]config.Policy{
		"hook":   config.DefaultPolicy(config.Stream),
		"search": config.DefaultPolicy(config.Index),
		"build":  config.DefaultPolicy(config.Trigger),
	},
}

type hookKeys struct {
	URL config.URL `required:"true" yaml:"url"`
}

// loadFiles loads a config with an env file beside it, and decodes each destination's own keys.
func loadFiles(t *testing.T, yaml, env string) (*config.Config, error) {
	t.Helper()
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "cmsgate.yaml"), []byte(yaml), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, ".env"), []byte(env), 0o600))
	cfg, err := config.Load(filepath.Join(dir, "cmsgate.yaml"), testCatalog)
	if err != nil {
		return nil, err
	}
	for _, d := range cfg.Destinations {
		if err := d.Section.Decode(&hookKeys{}); err != nil {
			return nil, err
		}
	}
	return cfg, nil
}

const cleanYAML = `env_file: .env
sources:
  blog:
    type: cms
    secrets: ["${SECRET}"]
destinations:
  out:
    type: hook
    url: ${URL:-https://example.com/hooks/private-path-1}
    retry: {give_up_after: 2d}
`

const cleanEnv = "OTHER=1\nSECRET='a: [b] #$c ${d}'\n"

func TestFilesAsPeopleSaveThemLoadAlike(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder(), error(nil)
	for name, vary := range map[string]func(string) string{
		"clean":       func(s string) string { return s },
		"crlf":        func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
		"cr":          func(s string) string { return strings.ReplaceAll(s, "\n", "\r") },
		"bom":         func(s string) string { return "\ufeff" + s },
		"empty lines": func(s string) string { return strings.ReplaceAll(s, "\n", "\n\n") },
		"case":        strings.NewReplacer("type: cms", "Type: CMS", "blog", "Blog", "2d", "2D").Replace,
		"utf-16": func(s string) string {
			s, err = utf16.String(s)
			return s
		},
	} {
		t.Run(name, func(t *testing.T) {
			cfg, loadErr := loadFiles(t, vary(cleanYAML), vary(cleanEnv))
			require.NoError(t, err)
			require.NoError(t, loadErr)
			assert.Equal(t, "blog", cfg.Sources[0].Name)
			assert.Equal(t, "a: [b] #$c ${d}", cfg.Sources[0].Secrets[0].Reveal())
			assert.Equal(t, config.Retry{First: time.Second, Max: 5 * time.Minute, GiveUpAfter: 48 * time.Hour}, cfg.Destinations[0].Retry)
			assert.Equal(t, filepath.Join(filepath.Dir(cfg.EnvFile), "data"), cfg.DataDir)
		})
	}
}

func TestTheEnvironmentBeatsTheEnvFile(t *testing.T) {
	t.Setenv("SECRET", "from-the-process")
	cfg, err := loadFiles(t, cleanYAML, cleanEnv)
	require.NoError(t, err)
	assert.Equal(t, "from-the-process", cfg.Sources[0].Secrets[0].Reveal())
}

func TestMistakesNameTheLineTheKeyAndTheFix(t *testing.T) {
	const two = "sources: {a: {type: cms}, b: {type: cms}}\n"
	const out = "destinations:\n  out:\n    url: http://localhost\n"
	for yaml, want := range map[string]string{
		"":                     "is empty",
		"lisen: ':80'":         `:1: lisen: unknown key; did you mean "listen"?`,
		"listen: 8080":         `:1: listen: "8080" is not an address`,
		"listen: a\nListen: b": ":2: Listen: already set on line 1",
		"a: 1\n---\nb: 2":      "more than one YAML document",
		"log: {level: loud}":   `log.level: "loud" is not known; use one of: debug, error, info, warn`,
		"env_file: absent":     "env_file: open ",
		"x: &x [*x]":           "levels",
		"sources:\n  a:\n    type: cms\n    secrets: ['${UNSET}']":   ":4: sources.a.secrets: the variable UNSET is not set",
		"sources:\n  a:\n    type: cms\n    secrets: ['${UNSET:-}']": ":4: sources.a.secrets: a secret is empty",
		"sources: {a: {type: cms, secrets: ['$SECRET']}}":            "sources.a.secrets: a variable needs braces",
		"admin: {token: 'Bearer $TOKEN'}":                            "admin.token: a variable needs braces",
		"admin: {token: '${UNSET}'}":                                 "add `env_file: .env` to the config",
		"env_file: .env\nadmin: {token: '${UNSET}'}":                 "set it in the environment or in env_file",
		"sources:\n  a:\n    secrets: [${A}]":                        "quote a variable",
		"sources: {a: {type: cns}}":                                  `did you mean "cms"?`,
		"sources: {a/b: {type: cms}}":                                "a name is up to 63",
		"destinations: {out: {type: hook}}":                          "destinations.out.url: is required",
		"destinations: {out: {type: hook, url: 'ftp://hidden'}}":     "destinations.out.url: must be a full address",
		out + "    type: hook\n    timeot: 1s":                       `:5: destinations.out.timeot: unknown key; did you mean "timeout"?`,
		out + "    type: hook\n    timeout: 15":                      "must be a number with a unit",
		out + "    type: hook\n    concurrency: 0":                   "must be at least 1",
		out + "    type: hook\n    rate_limit: often":                "must be a count and a period",
		out + "    type: hook\n    quiet: 1s":                        "does not apply to a destination of kind stream",
		out + "    type: search\n    match: {types: [ping]}":         "an index needs every publish and removal",
		out + "    type: hook\n    match: {locales: [en, '']}":       "match.locales: an entry is empty",
		two + out + "    type: build":                                "a trigger must name its own",
		two + out + "    type: hook\n    match: {sources: [c]}":      `no source is named "c"`,
	} {
		_, err := loadFiles(t, yaml, "")
		if assert.ErrorContains(t, err, want, yaml) {
			assert.NotContains(t, err.Error(), "hidden")
		}
	}
	_, err := loadFiles(t, cleanYAML, "\nSECRET \"hidden")
	assert.ErrorContains(t, err, ".env:2: write NAME=value")
	assert.NotContains(t, err.Error(), "hidden")
}

func TestEmptyVariableInASecretMustBeMarkedOptional(t *testing.T) {
	for _, token := range []string{"${TOKEN}", "Bearer ${TOKEN}"} {
		_, err := loadFiles(t, "env_file: .env\nadmin:\n  token: "+token, "TOKEN=\n")
		require.ErrorContains(t, err, ":3: admin.token: a secret is empty; give the variable TOKEN")
	}
	_, err := loadFiles(t, "env_file: .env\nadmin:\n  token: ${TOKEN:-}", "TOKEN=\n")
	require.NoError(t, err)
}

func TestSecretsMaskThemselves(t *testing.T) {
	address, err := config.ParseURL("https://user:hidden-password@example.com/hidden-path?key=hidden-query")
	require.NoError(t, err)
	value := struct {
		Secret config.Secret
		URL    config.URL
	}{"hidden-secret", address}

	var shown bytes.Buffer
	fmt.Fprintf(&shown, "%v %+v %#v %s", value, value, value, value)
	require.NoError(t, json.NewEncoder(&shown).Encode(value))
	slog.New(slog.NewTextHandler(&shown, nil)).Info("", "a", value.Secret, "b", value.URL, "c", value)
	var redactor config.Redactor
	redactor.AddSecret(value.Secret)
	redactor.AddURL(address)
	shown.WriteString(redactor.Redact("Cannot POST /hidden-path?key=hidden-query as hidden-password with hidden-secret"))
	assert.NotContains(t, shown.String(), "hidden")
	assert.Contains(t, shown.String(), "https://example.com")
}
