//go:build unix

package skills

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"syscall"
)

// readToken is the shell's side of offerToken.
const readToken = `echo >&3 && read -r token <&3`

// offerToken answers each line on a socket that git inherits with the token. Unlike a pipe, a socket cannot be
// opened through /proc.
func offerToken(git *exec.Cmd, token string) (stop func(), err error) {
	syscall.ForkLock.RLock() // so that no other child inherits it
	defer syscall.ForkLock.RUnlock()
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, os.NewSyscallError("socketpair", err)
	}
	syscall.CloseOnExec(pair[0])
	syscall.CloseOnExec(pair[1])
	ours, theirs := os.NewFile(uintptr(pair[0]), "token"), os.NewFile(uintptr(pair[1]), "token")
	git.ExtraFiles = []*os.File{theirs}
	go func() {
		defer ours.Close()
		for asked := bufio.NewScanner(ours); asked.Scan(); {
			fmt.Fprintln(ours, token)
		}
	}()
	return func() { theirs.Close() }, nil
}
