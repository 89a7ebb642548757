; This installs for one user, and needs no administrator. /S is silent, and /D=FOLDER moves it.
; Settings live in %APPDATA%, which neither an upgrade nor the uninstaller touches.
!if /FileExists "${NSISDIR}/Stubs/lzma_solid-amd64-unicode"
    Target amd64-unicode
!else
    Unicode true
!endif
!include MUI2.nsh

!define TITLE "SavedModel Explorer"
!define WINDOW "$INSTDIR\SavedModelExplorer.exe"
!define CONSOLE "$INSTDIR\savedmodel-explorer.exe"
!define KEY "Software\Microsoft\Windows\CurrentVersion\Uninstall\SavedModelExplorer"

Name "${TITLE}"
OutFile "${OUT}"
RequestExecutionLevel user
ManifestDPIAware true
SetCompressor /SOLID lzma
InstallDir "$LOCALAPPDATA\Programs\${TITLE}"
InstallDirRegKey HKCU "${KEY}" InstallLocation

!define MUI_FINISHPAGE_RUN "${WINDOW}"
!insertmacro MUI_PAGE_WELCOME
!insertmacro MUI_PAGE_INSTFILES
!insertmacro MUI_PAGE_FINISH
!insertmacro MUI_UNPAGE_CONFIRM
!insertmacro MUI_UNPAGE_INSTFILES
!insertmacro MUI_LANGUAGE English

; A running program's file cannot be opened for writing, and half an upgrade would not start.
!macro StopIfRunning PROGRAM
    ${If} ${FileExists} "${PROGRAM}"
        ClearErrors
        FileOpen $0 "${PROGRAM}" a
        ${If} ${Errors}
            MessageBox MB_ICONSTOP "${TITLE} is running. Close it, and try again." /SD IDOK
            Abort
        ${EndIf}
        FileClose $0
    ${EndIf}
!macroend

Section
    !insertmacro StopIfRunning "${WINDOW}"
    !insertmacro StopIfRunning "${CONSOLE}"
    ; An older version's libraries must not mix with the new ones.
    ${If} ${FileExists} "${WINDOW}"
        RMDir /r "$INSTDIR\_internal"
    ${EndIf}
    SetOutPath "$INSTDIR"
    File /r "${SOURCE}\*"
    WriteUninstaller "$INSTDIR\Uninstall.exe"
    CreateShortcut "$SMPROGRAMS\${TITLE}.lnk" "${WINDOW}"
    WriteRegStr HKCU "${KEY}" DisplayName "${TITLE}"
    WriteRegStr HKCU "${KEY}" DisplayVersion "${VERSION}"
    WriteRegStr HKCU "${KEY}" DisplayIcon "${WINDOW}"
    WriteRegStr HKCU "${KEY}" InstallLocation "$INSTDIR"
    WriteRegStr HKCU "${KEY}" UninstallString '"$INSTDIR\Uninstall.exe"'
    WriteRegStr HKCU "${KEY}" QuietUninstallString '"$INSTDIR\Uninstall.exe" /S'
    WriteRegDWORD HKCU "${KEY}" NoModify 1
    WriteRegDWORD HKCU "${KEY}" NoRepair 1
    ExecWait '"${WINDOW}" integrate'
SectionEnd

; Only what was installed is removed, since the folder may hold the user's files too.
Section Uninstall
    !insertmacro StopIfRunning "${WINDOW}"
    !insertmacro StopIfRunning "${CONSOLE}"
    ExecWait '"${WINDOW}" integrate --remove'
    Delete "$SMPROGRAMS\${TITLE}.lnk"
    DeleteRegKey HKCU "${KEY}"
    RMDir /r "$INSTDIR\_internal"
    Delete "${WINDOW}"
    Delete "${CONSOLE}"
    Delete "$INSTDIR\NOTICES.txt"
    Delete "$INSTDIR\Uninstall.exe"
    RMDir "$INSTDIR"
SectionEnd
