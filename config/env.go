package config

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"github.com/hashicorp/go-envparse"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxFileSize bounds the config and the env file.
const maxFileSize = 4 << 20

// environment holds the env file's variables. They are never put into the
// process's environment, so no child inherits them and a reload sees changes.
type environment map[string]string

var variable = regexp.MustCompile(`\$\$\{|\$\{(?:([A-Za-z_][A-Za-z0-9_]*)(:-[^}]*)?\})?`)

// expand replaces ${NAME} and ${NAME:-default}; $${ stands for a literal ${.
func (e environment) expand(text string) (string, error) {
	var problem error
	expanded := variable.ReplaceAllStringFunc(text, func(reference string) string {
		parts := variable.FindStringSubmatch(reference)
		name, fallback := parts[1], parts[2]
		switch {
		case reference == "$${":
			return "${"
		case name == "":
			problem = errors.New("has a malformed variable; write ${NAME}, ${NAME:-default}, or $${ for a literal ${")
			return ""
		}
		fromProcess, inProcess := os.LookupEnv(name)
		fromFile, inFile := e[name]
		if !inProcess && !inFile && fallback == "" {
			problem = e.unset(name)
		}
		return cmp.Or(fromProcess, fromFile, strings.TrimPrefix(fallback, ":-"))
	})
	return expanded, problem
}

func (e environment) unset(name string) error {
	if e == nil {
		return fmt.Errorf("the variable %s is not set; set it in the environment, or add `env_file: .env` to the config and set it there", name)
	}
	return fmt.Errorf("the variable %s is not set; set it in the environment or in env_file", name)
}

// bareVariable would become a secret that anyone can guess.
var bareVariable = regexp.MustCompile(`(^|\s)\$[A-Z_][A-Z0-9_]*\s*$`)

// checkSecret refuses a variable that lacks its braces, or is empty and not marked optional.
func (e environment) checkSecret(text string) error {
	if bareVariable.MatchString(text) {
		return errors.New("a variable needs braces; write ${NAME}, and put a secret that really starts with $ into a variable")
	}
	for _, parts := range variable.FindAllStringSubmatch(text, -1) {
		name, fallback := parts[1], parts[2]
		if value, _ := e.expand(parts[0]); name != "" && fallback == "" && strings.TrimSpace(value) == "" {
			return fmt.Errorf("a secret is empty; give the variable %s its value or, where a secret is optional, write ${%[1]s:-}", name)
		}
	}
	return nil
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func readEnvFile(path string) (environment, error) {
	text, err := ReadText(path)
	if err != nil {
		return nil, err
	}
	variables, err := envparse.Parse(strings.NewReader(lineEnds.Replace(text)))
	if err != nil {
		// The parser's own message can quote the line, which holds a secret.
		if parse, ok := errors.AsType[*envparse.ParseError](err); ok {
			return nil, fmt.Errorf("%s:%d: write NAME=value, in single quotes if the value has a quote, # or \\", path, parse.Line)
		}
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return variables, nil
}

// ReadText reads a file that a person saved, with or without a byte order mark.
func ReadText(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxFileSize+1))
	if len(text) > maxFileSize {
		return "", fmt.Errorf("%s is larger than %d MiB", path, maxFileSize>>20)
	}
	return string(text), err
}
