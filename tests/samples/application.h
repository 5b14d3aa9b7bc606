/* What the sample `application` uses of the Toolbox, beyond toolbox.h. */
#ifndef APPLICATION_H
#define APPLICATION_H

#include "toolbox.h"

#define pascal

typedef char **Handle;
typedef GrafPtr WindowPtr, DialogPtr;
typedef struct ControlRecord **ControlHandle;
typedef struct MenuInfo **MenuHandle;
typedef struct AEDesc AppleEvent;
typedef struct RoutineDescriptor *AEEventHandlerUPP;
typedef unsigned char Str255[256], Boolean;
typedef short OSErr;
typedef struct { short v, h; } Point;
typedef struct { short top, left, bottom, right; } Rect;
typedef struct { unsigned short what; Point where; } EventRecord;
typedef OSErr (*AEEventHandlerProcPtr)(const AppleEvent *event, AppleEvent *reply, long reference);

enum { noErr = 0, userCanceledErr = -128, everyEvent = 0xFFFF, mouseDown = 1, kHighLevelEvent = 23 };
enum { inMenuBar = 1, inGoAway = 6, kCoreEventClass = 0x61657674, kAEQuitApplication = 0x71756974 };

AEEventHandlerUPP NewAEEventHandlerProc(AEEventHandlerProcPtr handler);
OSErr AEInstallEventHandler(unsigned long kind, unsigned long id, AEEventHandlerUPP handler, long reference, Boolean system);
OSErr AEProcessAppleEvent(const EventRecord *event);
Boolean WaitNextEvent(unsigned short mask, EventRecord *event, unsigned long sleep, void *region);
short FindWindow(Point where, WindowPtr *window);
Boolean TrackGoAway(WindowPtr window, Point where);
short GetControlValue(ControlHandle control);
void SetControlValue(ControlHandle control, short value);
Handle GetNewMBar(short id);
void SetMenuBar(Handle bar);
void DrawMenuBar(void);
MenuHandle GetMenuHandle(short id);
void EnableItem(MenuHandle menu, short item);
void DisableItem(MenuHandle menu, short item);
long MenuSelect(Point where);
void HiliteMenu(short id);
DialogPtr GetNewDialog(short id, void *storage, WindowPtr behind);
void DisposeDialog(DialogPtr dialog);
void GetDialogItem(DialogPtr dialog, short number, short *type, Handle *item, Rect *box);
void GetDialogItemText(Handle item, Str255 text);
void ModalDialog(ModalFilterUPP filter, short *hit);
Boolean IsDialogEvent(const EventRecord *event);
Boolean DialogSelect(const EventRecord *event, DialogPtr *dialog, short *hit);
short CautionAlert(short alertID, ModalFilterUPP filter);

#endif
