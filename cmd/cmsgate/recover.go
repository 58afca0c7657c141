package main

import (
	"errors"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/cmsgate/cmsgate/operate"
)

// The token is never a flag, which other users and the shell's history would see.
const tokenVariable = "CMSGATE_MANAGEMENT_TOKEN"

func (c *cli) recoverCommand() *cobra.Command {
	var request operate.RecoverRequest
	cmd := withJSON(&cobra.Command{
		Use:   "recover SOURCE",
		Short: "Read the CMS's webhook history, and take in the deliveries that never arrived",
		Long: "Read the CMS's webhook history, and take in the deliveries that never arrived.\n" +
			"The management token comes from $" + tokenVariable + " or from standard input, and is not kept.",
		Example:           "  cmsgate recover site --since 3d < token.txt",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: c.completeSources,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			request.Source = args[0]
			if request.Token, err = managementToken(cmd); err != nil {
				return err
			}
			_, err = act(c, cmd, "/recover", request, func(p *printer, result operate.Recovered) {
				p.line("The history lists %v deliveries, of which %v never arrived.", result.Listed, result.Missing)
				if !request.DryRun && result.Missing > 0 {
					p.line("%v", result.Verdicts)
				}
			})
			return err
		},
	})
	cmd.Flags().StringVar(&request.Since, "since", "7d", "how far back to read: a `TIME`, such as 2h or 2027-01-02")
	cmd.Flags().StringVar(&request.Instance, "instance", "", "the instance's `GUID`, if the source has no api.guid")
	cmd.Flags().StringVar(&request.Webhook, "webhook", "", "the webhook's `ID` or name (default: those sent to /hooks/SOURCE)")
	cmd.Flags().BoolVar(&request.DryRun, "dry-run", false, "count what is missing, and change nothing")
	return cmd
}

func managementToken(cmd *cobra.Command) (token string, err error) {
	given := []byte(os.Getenv(tokenVariable))
	switch stdin := int(os.Stdin.Fd()); {
	case len(given) > 0:
	case term.IsTerminal(stdin):
		cmd.PrintErr("Management token: ")
		given, err = term.ReadPassword(stdin)
		cmd.PrintErrln()
	default:
		given, err = io.ReadAll(io.LimitReader(os.Stdin, 64<<10))
	}
	if token = strings.TrimSpace(strings.TrimPrefix(string(given), "\ufeff")); token == "" && err == nil {
		err = errors.New("no management token was given; set $" + tokenVariable + ", or pipe it in")
	}
	return token, err
}
