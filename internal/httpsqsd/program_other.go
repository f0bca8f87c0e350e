//go:build !unix

package httpsqsd

import (
	"errors"
	"os/exec"
)

func startInOwnSession(*exec.Cmd) error { return errors.ErrUnsupported }

func killSession(*exec.Cmd) error { return errors.ErrUnsupported }
