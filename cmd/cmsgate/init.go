package main

import (
	_ "embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/template"

	"github.com/spf13/cobra"

	"github.com/cmsgate/cmsgate/adapters"
	"github.com/cmsgate/cmsgate/config"
)

const envFileName = ".env"

//go:embed init.yaml.tmpl
var starterConfig string

const starterEnv = `# Secrets for cmsgate. Keep this file out of version control.
{{range .}}{{.Starter.Variable}}=
{{end}}`

func (c *cli) initCommand() *cobra.Command {
	var only []string
	var publicURL string
	cmd := &cobra.Command{
		Use:     "init",
		Short:   "Write a commented config and an env file, and print the steps in each CMS",
		Example: "  cmsgate init --cms willo --url https://hooks.example.com",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			types, err := sourceTypes(only)
			if err != nil {
				return err
			}
			envPath := filepath.Join(filepath.Dir(c.configPath), envFileName)
			if err := writeStarter(c.configPath, envPath, types); err != nil {
				return err
			}
			c.printSteps(cmd.OutOrStdout(), types, envPath, strings.TrimRight(publicURL, "/"))
			return nil
		},
	}
	cmd.Flags().StringSliceVar(&only, "cms", nil, "set up only this `TYPE` of source (default: one of each)")
	cmd.Flags().StringVar(&publicURL, "url", "https://YOUR-DOMAIN", "the gateway's public `URL`, for the printed steps")
	return cmd
}

// sourceTypes returns the named types, or all if none is named.
func sourceTypes(names []string) ([]adapters.Type, error) {
	if len(names) == 0 {
		return registry.Sources, nil
	}
	var known []string
	var chosen []adapters.Type
	for _, t := range registry.Sources {
		known = append(known, t.Name)
		if slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, t.Name) }) {
			chosen = append(chosen, t)
		}
	}
	for _, name := range names {
		if !slices.Contains(known, strings.ToLower(name)) {
			return nil, fmt.Errorf("--cms %q is not known; %s", name, config.Suggest(name, known))
		}
	}
	return chosen, nil
}

func writeStarter(configPath, envPath string, types []adapters.Type) error {
	if err := os.MkdirAll(filepath.Dir(configPath), 0o755); err != nil {
		return err
	}
	err := render(configPath, os.O_EXCL, 0o644, starterConfig, types)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s already exists, and is left as it is; name another file with --config", configPath)
	}
	if err != nil {
		return err
	}
	// An env file that is already there may hold real secrets, so it is only added to.
	existing, err := config.ReadText(envPath)
	if errors.Is(err, fs.ErrNotExist) {
		return render(envPath, os.O_EXCL, 0o600, starterEnv, types)
	}
	missing := slices.DeleteFunc(slices.Clone(types), func(t adapters.Type) bool { return strings.Contains(existing, t.Starter.Variable) })
	if err != nil || len(missing) == 0 {
		return err
	}
	return render(envPath, os.O_APPEND, 0o600, "\n"+starterEnv, missing)
}

func render(path string, flag int, mode os.FileMode, text string, types []adapters.Type) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|flag, mode)
	if err != nil {
		return err
	}
	return errors.Join(template.Must(template.New("").Parse(text)).Execute(file, types), file.Close())
}

func (c *cli) printSteps(out io.Writer, types []adapters.Type, envPath, publicURL string) {
	fmt.Fprintf(out, "Wrote %s and %s. The secrets go into %[2]s; each CMS creates its own only once the URL is registered.\n", c.configPath, envPath)
	for _, t := range types {
		fmt.Fprintf(out, "\nSource %q (%s):\n", t.Starter.Name, t.Name)
		for n, step := range t.Starter.Steps(publicURL + "/hooks/" + t.Starter.Name) {
			fmt.Fprintf(out, "  %d. %s\n", n+1, step)
		}
	}
	fmt.Fprintf(out, `
Remove a source that you do not use from %s, and add your destinations there. Then:
  cmsgate check      shows which events go where
  cmsgate serve      starts the gateway
  cmsgate send %-5s posts a signed sample to it; --type content.removed takes that out again
`, c.configPath, types[0].Starter.Name)
}
