//! The server's trees of tagged nodes, with casts that check the tag.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::ops::Deref;
use std::ptr::NonNull;

use pgrx::pg_sys::{self, NodeTag, Oid};

use crate::pg::ffi::FromSql;
use crate::pg::ffi::encoding::cstring_to_string;
use crate::pg::ffi::report::Result;

/// A node that is valid for `'a`, as is all that it points to. A plain reference cannot say so,
/// since anyone can fill the server's structures with pointers.
#[repr(transparent)]
pub struct Node<'a, T = pg_sys::Node>(NonNull<T>, PhantomData<&'a T>);

impl<T> Copy for Node<'_, T> {}

impl<T> Clone for Node<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Deref for Node<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: the node is valid.
        unsafe { self.0.as_ref() }
    }
}

impl<'a, T> Node<'a, T> {
    /// # Safety
    /// `node` is null, or a node that is valid for `'a`.
    pub unsafe fn new(node: *mut T) -> Option<Self> {
        NonNull::new(node).map(|node| Self(node, PhantomData))
    }

    /// # Safety
    /// `list` is null or a list of nodes of type `T`, none of them null, and is valid for `'a`.
    pub unsafe fn list(list: *mut pg_sys::List) -> &'a [Self] {
        // SAFETY: a list's cells are pointer-sized unions in one array.
        unsafe {
            list.as_ref().map_or(&[], |list| {
                std::slice::from_raw_parts(list.elements.cast(), list.length as usize)
            })
        }
    }

    pub fn raw(self) -> *mut T {
        self.0.as_ptr()
    }

    pub fn upcast(self) -> Node<'a> {
        Node(self.0.cast(), PhantomData)
    }
}

/// # Safety
/// Nodes with this tag have this structure.
pub unsafe trait Tagged {
    const TAG: NodeTag;
}

macro_rules! tags {
    ($($type:ident = $tag:ident),+ $(,)?) => {$(
        // SAFETY: the server names each tag after its structure.
        unsafe impl Tagged for pg_sys::$type {
            const TAG: NodeTag = NodeTag::$tag;
        }
    )+};
}

tags! {
    AggState = T_AggState, Aggref = T_Aggref,
    Const = T_Const, FromExpr = T_FromExpr, FuncExpr = T_FuncExpr, JoinExpr = T_JoinExpr,
    Param = T_Param, Query = T_Query, RangeTblRef = T_RangeTblRef, RelabelType = T_RelabelType,
    ReturnSetInfo = T_ReturnSetInfo,
    RowExpr = T_RowExpr, SubLink = T_SubLink, SupportRequestSimplify = T_SupportRequestSimplify,
    TriggerData = T_TriggerData, Var = T_Var, WindowAggState = T_WindowAggState,
}

/// A method for each field that holds a node, or in brackets a list of nodes.
macro_rules! children {
    ($($parent:ident.$field:ident: $child:tt,)+) => {$(
        impl<'a> Node<'a, pg_sys::$parent> {
            children!($field $child);
        }
    )+};
    ($field:ident [$child:ident]) => {
        #[allow(non_snake_case, reason = "the server's name")]
        pub fn $field(self) -> &'a [Node<'a, pg_sys::$child>] {
            // SAFETY: the server keeps such a list there.
            unsafe { Node::list(self.$field) }
        }
    };
    ($field:ident $child:ident) => {
        pub fn $field(self) -> Option<Node<'a, pg_sys::$child>> {
            // SAFETY: the server keeps such a node there.
            unsafe { Node::new(self.$field.cast()) }
        }
    };
}

children! {
    Aggref.args: [TargetEntry],
    Alias.colnames: [String],
    FromExpr.fromlist: [Node],
    FuncExpr.args: [Node],
    JoinExpr.larg: Node,
    JoinExpr.rarg: Node,
    PlannerInfo.parse: Query,
    Query.groupClause: [SortGroupClause],
    Query.jointree: Node,
    Query.sortClause: [SortGroupClause],
    Query.targetList: [TargetEntry],
    Query.rtable: [RangeTblEntry],
    RangeTblEntry.eref: Alias,
    RelabelType.arg: Node,
    RowExpr.args: [Node],
    RowExpr.colnames: [String],
    SupportRequestSimplify.fcall: FuncExpr,
    SupportRequestSimplify.root: PlannerInfo,
    TargetEntry.expr: Node,
    WindowAggState.funcs: [WindowFuncExprState],
    WindowFunc.args: [Node],
    WindowFuncExprState.wfunc: WindowFunc,
}

impl<'a> Node<'a> {
    pub fn cast<T: Tagged>(self) -> Option<Node<'a, T>> {
        (self.type_ == T::TAG).then_some(Node(self.0.cast(), PhantomData))
    }

    /// The type of an expression. Most are variables, whose type needs no call.
    pub fn type_oid(self) -> Oid {
        // SAFETY: it raises an error for a node that is no expression.
        let ask = || unsafe { pg_sys::exprType(self.raw()) };
        self.cast::<pg_sys::Var>().map_or_else(ask, |var| var.vartype)
    }

    pub fn collation(self) -> Oid {
        // SAFETY: it raises an error for a node that is no expression.
        unsafe { pg_sys::exprCollation(self.raw()) }
    }

    /// Passes each child of a query or an expression to `visit`, until that returns true.
    pub fn any_child(self, mut visit: &mut dyn FnMut(Self) -> bool) -> bool {
        #[pgrx::pg_guard]
        unsafe extern "C-unwind" fn on_child(child: *mut pg_sys::Node, visit: *mut c_void) -> bool {
            // SAFETY: the walk passes a part of the tree, and the closure from below.
            unsafe {
                Node::new(child).is_some_and(&mut *visit.cast::<&mut dyn FnMut(Node) -> bool>())
            }
        }
        let visit = (&raw mut visit).cast();
        // SAFETY: the closure outlives the walk.
        unsafe {
            match self.cast::<pg_sys::Query>() {
                Some(query) => pg_sys::query_tree_walker(query.raw(), Some(on_child), visit, 0),
                None => pg_sys::expression_tree_walker(self.raw(), Some(on_child), visit),
            }
        }
    }
}

impl Node<'_, pg_sys::Const> {
    /// `None` for NULL, and for a constant of another type.
    pub fn get<T: FromSql>(self) -> Option<Result<T>> {
        // SAFETY: the type has been compared.
        (!self.constisnull && self.consttype == T::TYPE)
            .then(|| unsafe { T::from_sql(self.constvalue) })
    }
}

impl Node<'_, pg_sys::String> {
    pub fn text(self) -> String {
        // SAFETY: the node holds a C string.
        unsafe { cstring_to_string(self.sval) }
    }
}
