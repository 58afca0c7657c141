package command

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/destinations"
	"github.com/cmsgate/cmsgate/event"
)

// Type is the `command` destination.
var Type = destinations.Type{Name: "command", Defaults: defaults(), New: configure}

func defaults() config.Policy {
	policy := config.DefaultPolicy(config.Trigger)
	policy.Timeout = 15 * time.Minute
	return policy
}

type keys struct {
	Command []string                 `yaml:"command" required:"true"`
	Dir     string                   `yaml:"dir"`
	Env     map[string]config.Secret `yaml:"env"`
}

// inherited are the gateway's variables that a command gets. Any other may hold a secret.
var inherited = []string{"HOME", "LANG", "LC_ALL", "LOGNAME", "PATH", "TMPDIR", "TZ", "USER"}

func configure(destination config.Destination) (destinations.Target, error) {
	section, own := destination.Section, keys{Dir: "."}
	if err := section.Decode(&own); err != nil {
		return destinations.Target{}, err
	}
	if err := own.check(section); err != nil {
		return destinations.Target{}, err
	}
	env := map[string]string{}
	for _, name := range inherited {
		if value, set := os.LookupEnv(name); set {
			env[name] = value
		}
	}
	for name, value := range own.Env {
		env[name] = value.Reveal()
	}
	c := &command{args: own.Command, dir: section.Path(own.Dir), path: env["PATH"], env: []string{}, redactor: &section.Redactor}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		c.env = append(c.env, name+"="+env[name])
	}
	// Workers have no data_dir, and every process of this user and config must find the same lock.
	lockID := event.DigestOf(strconv.Itoa(os.Getuid()), section.Path("."), destination.Name)
	c.lockPath = filepath.Join(os.TempDir(), fmt.Sprintf("cmsgate-%x.lock", lockID))
	return destinations.Target{Trigger: c}, nil
}

func (k keys) check(section *config.Section) error {
	switch {
	case len(k.Command) == 0 || k.Command[0] == "":
		return section.Errorf("command", "is empty; write a program and its arguments, such as [npm, run, build]")
	case isShellLine(k.Command[0]):
		return section.Errorf("command", `runs with no shell; write a list, such as [npm, run, build] or [sh, -c, "make && make deploy"]`)
	}
	for name := range k.Env {
		if name == "" || strings.ContainsAny(name, "= \x00") {
			return section.Errorf("env", "a name is empty, or has a space or =; write NAME: value")
		}
	}
	return nil
}

// isShellLine tells "npm run build" from a program such as "/srv/my site/build".
func isShellLine(program string) bool {
	if filepath.IsAbs(program) {
		program = filepath.Base(program)
	}
	return strings.Contains(program, " ")
}
